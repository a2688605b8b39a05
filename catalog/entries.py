"""A catalog entry: what a provider's listing and OpenRouter's list say about a model, put together."""

from typing import Any, Literal

import msgspec

from accounts.errors import InvalidInput
from catalog import prices
from catalog.parsing import Capabilities, Model, Support
from catalog.prices import Pricing
from catalog.providers import Provider

Availability = Literal["listed_for_credential", "public_catalog", "unknown"]


class Provenance(msgspec.Struct, frozen=True, rename="camel"):
    source: Literal["openrouter", "none"] = "none"
    source_model_id: str | None = None
    retrieved_at: int | None = None
    confidence: Literal["exact", "estimate", "unknown"] = "unknown"

    def to_json(self) -> dict[str, Any]:
        return dict(msgspec.to_builtins(self))


class Entry(msgspec.Struct, frozen=True):
    provider: str
    provider_model_id: str
    display_name: str
    canonical_model_id: str | None
    context_window: int | None
    max_output_tokens: int | None
    expires_at: int | None
    capabilities: Capabilities
    availability: Availability
    # Where it is known, a revision can hold it unchanged in any of the provider's API modes.
    pricing: Pricing
    has_conditional_pricing: bool
    provenance: Provenance

    def to_json(self) -> dict[str, Any]:
        pricing = self.pricing.to_json()
        if not self.pricing.tiers:
            del pricing["tiers"]
        pricing |= {"hasConditionalPricing": self.has_conditional_pricing, "provenance": self.provenance.to_json()}
        return {
            "provider": self.provider,
            "providerModelId": self.provider_model_id,
            "displayName": self.display_name,
            "canonicalModelId": self.canonical_model_id,
            "contextWindow": self.context_window,
            "maxOutputTokens": self.max_output_tokens,
            "expiresAt": self.expires_at,
            "capabilities": msgspec.structs.asdict(self.capabilities),
            "availability": self.availability,
            "pricing": pricing,
        }


def entry_of(
    provider: Provider, listed: Model, public: Model | None, *, retrieved_at: int | None, availability: Availability
) -> Entry:
    """The provider's own word wins. `listed` may be no more than an id."""
    known, is_exact = public or Model(listed.id), provider.catalog_strategy == "openrouter"
    tiers_hold = _tiers_hold(known.pricing, provider)
    provenance = Provenance()
    if known.pricing.input is not None or known.pricing.output is not None:
        provenance = Provenance("openrouter", known.id, retrieved_at, "exact" if is_exact else "estimate")
    return Entry(
        provider=provider.id,
        provider_model_id=listed.id,
        display_name=listed.name or known.name or listed.id,
        canonical_model_id=public.id if public else None,
        context_window=listed.context_window or known.context_window,
        max_output_tokens=listed.max_output_tokens or known.max_output_tokens,
        expires_at=listed.expires_at or known.expires_at,
        capabilities=known.capabilities if is_exact else _vendor_capabilities(listed.capabilities, known.capabilities),
        availability=availability,
        pricing=known.pricing if tiers_hold else msgspec.structs.replace(known.pricing, tiers=()),
        has_conditional_pricing=known.has_conditional_pricing or not tiers_hold,
        provenance=provenance,
    )


def _tiers_hold(pricing: Pricing, provider: Provider) -> bool:
    try:
        for api_mode in provider.api_modes if pricing.tiers else ():
            prices.check(pricing, provider, api_mode)
    except InvalidInput:
        return False
    return True


def _vendor_capabilities(listed: Capabilities, public: Capabilities) -> Capabilities:
    """What OpenRouter does not offer, the vendor still may."""

    def either(name: str) -> Support:
        return "reported" if "reported" in (getattr(listed, name), getattr(public, name)) else "unknown"

    return Capabilities(tools=either("tools"), reasoning=either("reasoning"), vision=either("vision"))
