"""Compares pinned prices with the cached catalog, and moves profiles to the catalog's price on request."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from accounts.audit import Actor
from accounts.configuration import configuration_change
from accounts.errors import Conflict
from catalog.entries import Entry
from catalog.prices import PRICE_LABELS, Prices, Pricing
from catalog.selectors import CachedPrices
from models_app.inputs import ProfileUpdate, RepricedProfile, wire
from models_app.models import Profile, Revision, digest_of
from models_app.profiles import profile_update
from models_app.selectors import profile_list

WARNING_PERCENT = 10
MAX_CHANGES = 32


@dataclass(frozen=True)
class PriceChange:
    # A key of PRICE_LABELS, or "tier" for a tier that only one side has; the prices are then its input price.
    name: str
    min_prompt_tokens: int | None
    pinned: int | None
    catalog: int | None

    @property
    def percent(self) -> float | None:
        if not self.pinned or self.catalog is None:
            return None
        return round((self.catalog - self.pinned) * 100 / self.pinned, 1)

    @property
    def label(self) -> str:
        where = f" from {self.min_prompt_tokens:,} prompt tokens" if self.min_prompt_tokens else ""
        return PRICE_LABELS.get(self.name, "tier").capitalize() + where


@dataclass(frozen=True)
class Review:
    state: Literal["current", "repriced", "unknown"]
    changes: list[PriceChange]
    is_override: bool
    entry: Entry | None
    catalog_retrieved_at: int | None

    @property
    def catalog_has_conditional_pricing(self) -> bool:
        return bool(self.entry and self.entry.has_conditional_pricing)

    @property
    def price_digest(self) -> str:
        return digest_of(self.entry and self.entry.pricing.to_json())

    @property
    def warning(self) -> str:
        if self.is_override:
            return "Differs from catalog"
        percents = [abs(change.percent) for change in self.changes if change.percent is not None]
        by = f" by {max(percents):,.1f}".removesuffix(".0") + "%" if percents else ""
        return f"Catalog price changed{by} since saved"


def pricing_reviews(revisions: Iterable[Revision]) -> list[Review]:
    """One for each, in a fixed number of queries and with no network call."""
    prices = CachedPrices()
    return [_review(one, prices.entry(one.provider, one.model), prices.retrieved_at(one.provider)) for one in revisions]


def reviewed_profiles(account_id: int) -> list[tuple[Profile, Review]]:
    profiles = list(profile_list(account_id))
    return list(zip(profiles, pricing_reviews(profile.revision for profile in profiles), strict=True))


def repricing_preview(account_id: int) -> list[tuple[Profile, Review]]:
    return [(profile, review) for profile, review in reviewed_profiles(account_id) if review.state == "repriced"]


def repricing_apply(*, account_id: int, actor: Actor, chosen: list[RepricedProfile]) -> list[Profile]:
    """Saves every chosen profile at the price that the preview showed, or none of them."""
    with configuration_change(account_id):
        reviews = {profile.slug: review for profile, review in repricing_preview(account_id)}
        saved = []
        for choice in chosen:
            review = reviews.pop(choice.profile_id, None)
            if not review or not review.entry or review.price_digest != choice.price_digest:
                raise Conflict(f"{choice.profile_id} or its catalog price changed since the preview. Review it again.")
            fields = wire(
                expected_generation=choice.expected_generation,
                pricing=review.entry.pricing.to_json(),
                catalog_price_ref=wire(source_model_id=review.entry.provenance.source_model_id),
            )
            update = ProfileUpdate.model_validate(fields)
            saved.append(
                profile_update(account_id=account_id, actor=actor, profile_id=choice.profile_id, fields=update)
            )
    return saved


def _review(revision: Revision, entry: Entry | None, retrieved_at: int | None) -> Review:
    if entry is None or not entry.pricing.is_known:
        return Review("unknown", [], revision.is_override, entry, retrieved_at)
    changes = list(price_changes(revision.pricing, entry.pricing))[:MAX_CHANGES]
    return Review("repriced" if changes else "current", changes, revision.is_override, entry, retrieved_at)


def price_changes(pinned: Pricing, catalog: Pricing) -> Iterator[PriceChange]:
    yield from _level_changes(None, pinned, catalog)
    ours = {tier.min_prompt_tokens: tier for tier in pinned.tiers}
    theirs = {tier.min_prompt_tokens: tier for tier in catalog.tiers}
    for threshold in sorted(ours | theirs):
        if threshold in ours and threshold in theirs:
            yield from _level_changes(threshold, ours[threshold], theirs[threshold])
        else:
            yield PriceChange("tier", threshold, *(side.get(threshold, Prices()).input for side in (ours, theirs)))


def _level_changes(threshold: int | None, pinned: Prices, catalog: Prices) -> Iterator[PriceChange]:
    for name in PRICE_LABELS:
        ours, theirs = getattr(pinned, name), getattr(catalog, name)
        # A price left unknown is charged at the conservative default, so there is nothing to compare.
        if ours is None or ours == theirs:
            continue
        if theirs is None or abs(theirs - ours) * 100 >= ours * WARNING_PERCENT:
            yield PriceChange(name, threshold, ours, theirs)
