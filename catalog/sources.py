"""The catalog's sources, the stored copy of each and how fresh it is. Nothing here writes or uses the network."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any, Literal

import msgspec
from django.db.models import QuerySet
from django.utils import timezone

from accounts.clock import to_ms
from accounts.errors import InvalidInput
from catalog.models import ModelList
from catalog.parsing import FORMAT, Model
from catalog.providers import OPENROUTER, PROVIDERS, Provider

State = Literal["fresh", "stale", "unavailable"]

PUBLIC_TIME_TO_LIVE = timedelta(hours=6)
LISTING_TIME_TO_LIVE = timedelta(hours=1)
# Longer than any download. After it, the message or the worker is taken for lost.
CLAIM_LASTS = timedelta(seconds=40)


@dataclass(frozen=True)
class Source:
    """A credential's own listing, under one version of its key; or `PUBLIC`."""

    provider_id: str
    account_id: int | None = None
    credential_id: str = ""
    key_version: int = 0
    # False for a credential that is disabled or revoked: its listing is neither fetched nor shown.
    usable: bool = True

    @property
    def provider(self) -> Provider:
        return PROVIDERS[self.provider_id]

    @property
    def is_public(self) -> bool:
        return self.account_id is None

    @property
    def name(self) -> str:
        return "public" if self.is_public else f"{self.account_id}/{self.credential_id}/{self.key_version}"

    @property
    def time_to_live(self) -> timedelta:
        return PUBLIC_TIME_TO_LIVE if self.is_public else LISTING_TIME_TO_LIVE

    def row(self) -> QuerySet[ModelList]:
        return ModelList.objects.filter(name=self.name)


PUBLIC = Source(OPENROUTER.id)


def uses_public_list(provider: Provider) -> bool:
    return provider.catalog_strategy == "openrouter" or provider.openrouter_vendor is not None


def sources_for(provider: Provider, listing: Source | None = None) -> list[Source]:
    """What a provider's catalog is built from. `listing` is ignored where the provider has none."""
    if listing and listing.provider is not provider:
        message = f"That credential is for {listing.provider.display_name}, not {provider.display_name}."
        raise InvalidInput(message, field="credentialId")
    own = [listing] if listing and provider.catalog_strategy == "provider-models" else []
    return [*own, PUBLIC] if uses_public_list(provider) else own


@dataclass(frozen=True)
class Copy:
    """Names one stored copy, so that whatever is built from it can be cached under it."""

    source: Source
    digest: str
    fetched_at: int


@dataclass(frozen=True)
class SourceStatus:
    source: Source
    state: State
    copy: Copy | None = None
    error: str | None = None
    is_fetching: bool = False

    @property
    def kind(self) -> str:
        return "openrouter" if self.source.is_public else "provider"

    @property
    def fetched_at(self) -> int | None:
        return self.copy.fetched_at if self.copy else None

    def to_json(self) -> dict[str, Any]:
        return {"source": self.kind, "state": self.state, "fetchedAt": self.fetched_at, "error": self.error}


@dataclass(frozen=True)
class Freshness:
    sources: tuple[SourceStatus, ...]

    @property
    def state(self) -> State:
        if not any(status.copy for status in self.sources):
            return "unavailable"
        return "fresh" if all(status.state == "fresh" for status in self.sources) else "stale"

    @property
    def fetched_at(self) -> int | None:
        return min((status.copy.fetched_at for status in self.sources if status.copy), default=None)

    @property
    def is_fetching(self) -> bool:
        return any(status.is_fetching for status in self.sources)

    def copy(self, *, public: bool) -> Copy | None:
        return next((status.copy for status in self.sources if status.source.is_public == public), None)

    def to_json(self) -> dict[str, Any]:
        return {"state": self.state, "fetchedAt": self.fetched_at, "sources": [one.to_json() for one in self.sources]}


def freshness(sources: Sequence[Source]) -> Freshness:
    """One query, which leaves the copies themselves unread."""
    rows = ModelList.objects.filter(name__in=[source.name for source in sources]).defer("content")
    by_name, now = {row.name: row for row in rows}, timezone.now()
    return Freshness(tuple(_status(source, by_name.get(source.name) or ModelList(), now) for source in sources))


def _status(source: Source, row: ModelList, now: datetime) -> SourceStatus:
    if not source.usable:
        return SourceStatus(source, "unavailable", error="credential_unavailable")
    error = row.error or None
    is_fetching = any(moment and now - moment < CLAIM_LASTS for moment in (row.claimed_at, row.started_at))
    if row.format != FORMAT or row.fetched_at is None:
        return SourceStatus(source, "unavailable", None, error, is_fetching)
    is_fresh = not error and now - row.fetched_at < source.time_to_live
    copy = Copy(source, row.digest, to_ms(row.fetched_at))
    return SourceStatus(source, "fresh" if is_fresh else "stale", copy, error, is_fetching)


@lru_cache(maxsize=16)
def models_in(copy: Copy) -> tuple[Model, ...]:
    content = copy.source.row().filter(format=FORMAT).values_list("content", flat=True).first()
    return msgspec.json.decode(content, type=tuple[Model, ...]) if content else ()
