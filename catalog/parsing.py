"""Reads the entries of OpenRouter's list and of vendors' listings. A malformed entry or field is left out."""

import math
import re
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from fractions import Fraction
from typing import Any, Literal

import msgspec

from accounts.clock import to_ms
from catalog.prices import MAX_PRICE, Pricing, Tier
from catalog.providers import Provider

Json = dict[str, Any]
Support = Literal["reported", "unsupported", "unknown"]

# Raise it whenever `Model` or the way it is read changes: copies stored in another format are fetched again.
FORMAT = 1
MAX_NAME_LENGTH = 300
PRICE_KEYS = {"prompt", "completion", "input_cache_read", "input_cache_write", "input_cache_write_1h"}
OTHER_FEES = {
    *("request", "image", "web_search", "internal_reasoning"),
    *("audio", "input_audio_cache", "image_output", "audio_output"),
}
NUMBER = re.compile(r"([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,3})?")


class Capabilities(msgspec.Struct, frozen=True):
    tools: Support = "unknown"
    reasoning: Support = "unknown"
    vision: Support = "unknown"


class Model(msgspec.Struct, frozen=True, omit_defaults=True):
    """What one source says about one model."""

    id: str
    name: str | None = None
    context_window: int | None = None
    max_output_tokens: int | None = None
    expires_at: int | None = None
    capabilities: Capabilities = Capabilities()
    # Its tiers are not checked yet: whether they hold depends on the provider's cache defaults.
    pricing: Pricing = Pricing()
    has_conditional_pricing: bool = False


def public_models(entries: Iterable[Any]) -> list[Model]:
    return _each_once(entries, "", _public_model)


def listed_models(provider: Provider, entries: Iterable[Any]) -> list[Model]:
    return _each_once(entries, provider.model_id_prefix, _listed_model)


def price(dollars_per_token: Any) -> int | None:
    """Micro-USD per million tokens, exactly and rounded up. None for anything else, such as the -1 of a router."""
    text = str(dollars_per_token).strip()
    if len(text) > 64 or not NUMBER.fullmatch(text):
        return None
    micros = math.ceil(Fraction(text) * 10**12)
    return micros if micros <= MAX_PRICE else None


def _each_once(entries: Iterable[Any], id_prefix: str, read: Callable[[str, Json], Model]) -> list[Model]:
    models: dict[str, Model] = {}
    for entry in entries:
        model_id = (_text(_object(entry).get("id")) or "").removeprefix(id_prefix)
        if model_id and model_id not in models:
            models[model_id] = read(model_id, entry)
    return list(models.values())


def _public_model(model_id: str, entry: Json) -> Model:
    parameters, architecture = entry.get("supported_parameters"), _object(entry.get("architecture"))
    pricing, conditional = _pricing(_object(entry.get("pricing")))
    # A model that is billed by the song or the picture lists its tokens at 0, and is not free.
    makes_media = _support(architecture.get("output_modalities"), "audio", "image", "video") == "reported"
    if pricing.input == pricing.output == 0 and makes_media and not model_id.endswith(":free"):
        pricing = Pricing()
    return Model(
        id=model_id,
        name=_text(entry.get("name")),
        context_window=_count(entry.get("context_length")),
        max_output_tokens=_count(_object(entry.get("top_provider")).get("max_completion_tokens")),
        expires_at=_moment(entry.get("expiration_date")),
        capabilities=Capabilities(
            tools=_support(parameters, "tools"),
            reasoning=_support(parameters, "reasoning", "include_reasoning"),
            vision=_support(architecture.get("input_modalities"), "image"),
        ),
        pricing=pricing,
        has_conditional_pricing=conditional,
    )


def _listed_model(model_id: str, entry: Json) -> Model:
    def stated(capability: str) -> Support:
        supported = _object(_object(entry.get("capabilities")).get(capability)).get("supported")
        return "reported" if supported is True else "unknown"

    return Model(
        id=model_id,
        name=_text(entry.get("display_name")),
        context_window=_count(entry.get("max_input_tokens")) or _count(entry.get("context_window")),
        max_output_tokens=_count(entry.get("max_tokens")) or _count(entry.get("max_output_tokens")),
        expires_at=_moment(entry.get("shutdown_date")),
        capabilities=Capabilities(reasoning=stated("thinking"), vision=stated("image_input")),
    )


def _pricing(published: Json) -> tuple[Pricing, bool]:
    """The prices, and whether the model has others that they cannot express."""
    base, overrides = _prices(published), published.get("overrides") or []
    tiers, all_are_tiers = [], True
    for override in map(_object, overrides if isinstance(overrides, list) else [overrides]):
        conditions, own = override.keys() - PRICE_KEYS - OTHER_FEES, _prices(override)
        threshold = _count(override.get("min_prompt_tokens"))
        if conditions == {"min_prompt_tokens"} and threshold and None not in (own["input"], own["output"]):
            tiers.append(Tier(min_prompt_tokens=threshold, **own))
            continue
        all_are_tiers = False
        # The top-level price is that of the moment of the fetch, and a cap must hold at peak hours too.
        if conditions and all(condition.startswith("utc_") for condition in conditions):
            window = _prices(published | override)
            base = {name: None if base[name] is None else max(base[name] or 0, window[name] or 0) for name in base}
    if not all_are_tiers:
        return Pricing(tiers=(), **base), True
    tiers.sort(key=lambda tier: tier.min_prompt_tokens)
    return Pricing(tiers=tuple(tiers), **base), bool(price(published.get("request")))


def _prices(published: Json) -> dict[str, int | None]:
    short, long = price(published.get("input_cache_write")), price(published.get("input_cache_write_1h"))
    return {
        "input": price(published.get("prompt")),
        "output": price(published.get("completion")),
        "cache_read": price(published.get("input_cache_read")),
        "cache_write": max((write for write in (short, long) if write is not None), default=None),
        "cache_write_5m": short if short is not None and long is not None and short < long else None,
    }


def _support(listed: Any, *names: str) -> Support:
    if not isinstance(listed, list):
        return "unknown"
    return "reported" if any(name in listed for name in names) else "unsupported"


def _object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _text(value: Any) -> str | None:
    text = value.strip() if isinstance(value, str) else ""
    return text if 0 < len(text) <= MAX_NAME_LENGTH and text.isprintable() else None


def _count(value: Any) -> int | None:
    return value if type(value) is int and 0 < value < 2**31 else None


def _moment(value: Any) -> int | None:
    try:
        moment = datetime.fromisoformat(value)
    except (TypeError, ValueError):
        return None
    return to_ms(moment if moment.tzinfo else moment.replace(tzinfo=UTC))
