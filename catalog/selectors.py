"""Reads the catalog from its stored copies, whatever their age. Nothing here uses the network."""

import base64
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from accounts.clock import from_ms
from accounts.errors import InvalidRequest
from catalog.entries import Availability, Entry, entry_of
from catalog.matching import Matcher
from catalog.parsing import Capabilities, Model
from catalog.prices import Rates, resolve
from catalog.providers import PROVIDERS, Provider
from catalog.ranking import Index
from catalog.sources import PUBLIC, Copy, Freshness, Source, freshness, models_in, sources_for, uses_public_list

CAPABILITIES = Capabilities.__struct_fields__
MAX_QUERY_LENGTH = 200
MAX_LIMIT = 100
MAX_OFFSET = 100_000
# The names that the SDK's wrap() gives providers.
WRAPPED_PROVIDERS = {"openai": PROVIDERS["openai"], "anthropic": PROVIDERS["anthropic"], "gemini": PROVIDERS["google"]}


@dataclass(frozen=True)
class Page:
    entries: list[Entry]
    # Of all pages together.
    total: int
    next_cursor: str | None
    freshness: Freshness

    def to_json(self) -> dict[str, Any]:
        entries = [entry.to_json() for entry in self.entries]
        return {"entries": entries, "nextCursor": self.next_cursor, "freshness": self.freshness.to_json()}


def search(
    provider: Provider,
    listing: Source | None = None,
    *,
    query: str = "",
    capability: str | None = None,
    cursor: str | None = None,
    limit: int = 25,
) -> Page:
    """One query, and one more for each copy that this process has not read yet."""
    query, start = query.strip(), _offset(cursor) if cursor else 0
    if len(query) > MAX_QUERY_LENGTH:
        raise InvalidRequest(f"q: at most {MAX_QUERY_LENGTH} characters.", field="q")
    if capability and capability not in CAPABILITIES:
        raise InvalidRequest(f"capability: one of {', '.join(CAPABILITIES)}.", field="capability")
    if not 1 <= limit <= MAX_LIMIT:
        raise InvalidRequest(f"limit: from 1 to {MAX_LIMIT}.", field="limit")
    state = freshness(sources_for(provider, listing))
    found = _index(provider, state.copy(public=True), state.copy(public=False)).find(query)
    if capability:
        found = [entry for entry in found if getattr(entry.capabilities, capability) == "reported"]
    end = start + limit
    return Page(found[start:end], len(found), _cursor(end) if end < len(found) else None, state)


def entry_for(provider: Provider, model: str, listing: Source | None = None) -> Entry | None:
    """The entry for one model id: as the credential lists it, else as the public list describes it."""
    state = freshness(sources_for(provider, listing))
    own = state.copy(public=False)
    listed = _index(provider, state.copy(public=True), own).entries if own else []
    name = model.removeprefix(provider.model_id_prefix)
    found = next((entry for entry in listed if entry.provider_model_id == name), None)
    return found or CachedPrices().entry(provider, model)


@dataclass(frozen=True)
class ListPrice:
    rates: Rates
    source_model_id: str
    # Names the copy of the list, such as openrouter-2026-08-17-5d41402a.
    version: str


class CachedPrices:
    """The public list as it is stored now. Making one takes a query; after that, look-ups take none."""

    def __init__(self) -> None:
        self._copy = freshness([PUBLIC]).copy(public=True)
        self._matchers = _matchers(self._copy)

    def entry(self, provider: Provider, model: str) -> Entry | None:
        """The entry that prices `model`, matched as the search matches it."""
        public = self._matchers[provider.id].match(model)
        if public is None:
            return None
        retrieved_at = self.retrieved_at(provider)
        return entry_of(provider, Model(model), public, retrieved_at=retrieved_at, availability="public_catalog")

    def retrieved_at(self, provider: Provider) -> int | None:
        return self._copy.fetched_at if self._copy and uses_public_list(provider) else None

    def list_price(self, provider: str, model: str, requested_model: str | None = None) -> ListPrice | None:
        """The price for a record from wrap(). None if it is unknown or listed as free, which a record never is."""
        if self._copy is None or (vendor := WRAPPED_PROVIDERS.get(provider)) is None:
            return None
        names = [name.lower().removeprefix("models/") for name in (model, requested_model) if name]
        entry = next(filter(None, (self.entry(vendor, name) for name in names)), None)
        if not (entry and entry.pricing.is_known and (entry.pricing.input or entry.pricing.output)):
            return None
        version = f"openrouter-{from_ms(self._copy.fetched_at):%Y-%m-%d}-{self._copy.digest[:8]}"
        return ListPrice(
            resolve(entry.pricing, vendor, vendor.default_api_mode), entry.canonical_model_id or "", version
        )


@lru_cache(maxsize=4)
def _matchers(public: Copy | None) -> dict[str, Matcher]:
    models = models_in(public) if public else ()
    return {provider.id: Matcher(provider, models) for provider in PROVIDERS.values()}


@lru_cache(maxsize=32)
def _index(provider: Provider, public: Copy | None, listing: Copy | None) -> Index:
    matcher, retrieved_at = _matchers(public)[provider.id], public.fetched_at if public else None
    availability: Availability = "listed_for_credential" if listing else "public_catalog"
    listed = models_in(listing) if listing else map(Model, matcher.own)
    return Index(
        entry_of(provider, model, matcher.match(model.id), retrieved_at=retrieved_at, availability=availability)
        for model in listed
    )


def _cursor(offset: int) -> str:
    return base64.urlsafe_b64encode(b"catalog:%d" % offset).decode().rstrip("=")


def _offset(cursor: str) -> int:
    try:
        match = re.fullmatch(rb"catalog:([0-9]{1,6})", base64.urlsafe_b64decode(cursor + "=="))
    except ValueError:
        match = None
    if not match or int(match[1]) > MAX_OFFSET or _cursor(int(match[1])) != cursor.rstrip("="):
        raise InvalidRequest("cursor: not one that this list gave out.", field="cursor")
    return int(match[1])
