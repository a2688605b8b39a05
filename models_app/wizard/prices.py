"""Which prices the wizard sends with a save, and how it explains them beforehand."""

from dataclasses import dataclass
from typing import Any

from accounts.money import format_dollars
from catalog.prices import Pricing
from models_app.inputs import ProfileFields, wire
from models_app.revisions import planned_prices
from models_app.wizard.draft import PRICE_FIELDS, Draft

# Outside these, per million tokens, a typed price was more likely meant in another unit.
SUSPECT_BELOW, SUSPECT_ABOVE = 1_000, 1_000_000_000


@dataclass(frozen=True)
class ShownPrice:
    label: str
    micros: int | None
    # "catalog", "saved" or "typed"; empty where there is no price.
    origin: str


@dataclass(frozen=True)
class PriceSummary:
    prices: list[ShownPrice]
    # These two are missing until both prices are known.
    pricing: Pricing | None
    saved_as: str
    warnings: list[str]


def price_fields(draft: Draft, values: dict[str, Any]) -> dict[str, Any]:
    """`pricing` and `catalog_price_ref`, from the cleaned price fields. Neither is sent to keep the saved prices."""
    typed = Pricing(tiers=(), **{name.removesuffix("_price"): values.get(name) for name in PRICE_FIELDS})
    offer, current = draft.offer, draft.current()
    source = offer.provenance.get("sourceModelId")
    reference = {"catalog_price_ref": wire(source_model_id=source)} if source else {}

    def repeats(pricing: Pricing) -> bool:
        return typed == Pricing(input=pricing.input, output=pricing.output)

    if repeats(offer.pricing) and not (current and offer.is_saved):
        return {"pricing": offer.pricing.to_json(), **reference}
    if (
        current
        and (current.provider_id, current.model) == (draft.provider_id, draft.model)
        and repeats(current.pricing)
    ):
        return {}
    # Its nulls and empty tier list replace whatever was saved.
    return {"pricing": typed.to_json(), **reference}


def price_summary(draft: Draft, values: dict[str, Any]) -> PriceSummary:
    shown, warnings = [], []
    for name in ("input", "output"):
        micros = values.get(f"{name}_price")
        offered = "saved" if draft.offer.is_saved else "catalog"
        origin = "" if micros is None else offered if micros == getattr(draft.offer.pricing, name) else "typed"
        shown.append(ShownPrice(name.capitalize(), micros, origin))
        if origin == "typed" and micros and not SUSPECT_BELOW <= micros <= SUSPECT_ABOVE:
            guess = "looks like a price per token" if micros < SUSPECT_BELOW else "is far above any known model's"
            warnings.append(f"The {name} price, {format_dollars(micros)}, {guess}. Enter dollars per million tokens.")
    if any(price.micros is None for price in shown):
        return PriceSummary(shown, None, "", warnings)

    fields = ProfileFields.model_validate(wire(**price_fields(draft, values)))
    current = draft.current()
    pricing, provenance = planned_prices(fields, draft.credential_id, draft.model, draft.entry(), current)
    if current and fields.pricing is None and current.credential_id == draft.credential_id:
        saved_as = "Saved price (unchanged)"
    else:
        saved_as = "Custom price (override)" if provenance["isOverride"] else "Catalog price"
    return PriceSummary(shown, pricing, saved_as, warnings)
