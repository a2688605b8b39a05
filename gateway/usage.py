"""What a provider reported that a call used, and what that costs."""

import math
from decimal import Decimal
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from accounts.money import MICROS_PER_DOLLAR
from catalog import prices
from catalog.prices import Rates, Tokens

MAX_COUNT = 10**9
# OpenAI and Anthropic both charge $10 for a thousand.
SEARCH_FEE_MICROS = 10_000
# What one search or fetch is taken to add to the input. Recorded searches added up to 8,500.
SEARCH_RESULT_TOKENS = 10_000
TOP_LEVEL_CACHE_COUNTS = ("prompt_cache_hit_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class BadUsage(Exception):
    """One impossible figure voids the whole report, and the call stays at its full hold."""


class Usage(Struct, kw_only=True):
    tokens: Tokens
    # Writes whose lifetime the report leaves out. They are part of `tokens.cache_write`.
    unsorted_writes: int = 0
    searches: int = 0
    percent: int = 100
    reported_micros: int | None = None
    # The provider cut or rewrote the prompt, so its count says nothing about the body.
    was_edited: bool = False
    response_id: str = ""


def count(holder: Any, *path: str, required: bool = False) -> int:
    for name in path:
        holder = holder.get(name) if type(holder) is dict else None
    if holder is None and not required:
        return 0
    if type(holder) not in (int, float) or not 0 <= holder <= MAX_COUNT or holder != int(holder):
        raise BadUsage
    return int(holder)


def _dollars(value: Any) -> Decimal:
    if type(value) not in (int, float) or not 0 <= value <= MAX_COUNT:
        raise BadUsage
    return Decimal(str(value))


def reported_cost(report: dict[str, Any]) -> int | None:
    """OpenRouter's charge. With the caller's own vendor key that is only its fee, and the vendor bills the rest."""
    if type(report.get("cost")) not in (int, float):
        return None
    dollars = _dollars(report["cost"])
    if report.get("is_byok") and type(details := report.get("cost_details")) is dict:
        dollars += _dollars(details.get("upstream_inference_cost") or 0)
    return math.ceil(round(dollars, 12) * MICROS_PER_DOLLAR)


def openai_usage(report: dict[str, Any], prompt_name: str, output_name: str) -> Usage:
    """Chat Completions and Responses, where cached tokens are a part of the prompt's count."""
    prompt, output = count(report, prompt_name, required=True), count(report, output_name, required=True)
    details, read, written = report.get(f"{prompt_name}_details"), 0, 0
    if details or not report.keys().isdisjoint(TOP_LEVEL_CACHE_COUNTS):
        hits, reads, writes = (count(report, name) for name in TOP_LEVEL_CACHE_COUNTS)
        read, written = (
            max(count(details, "cached_tokens"), hits, reads),
            max(count(details, "cache_write_tokens"), writes),
        )
    if read + written <= prompt:
        uncached = prompt - read - written
    else:
        # Gemini through OpenRouter reports the same tokens as read and as written. Some proxies add both on top.
        uncached = prompt - read if max(read, written) <= prompt else prompt
    # Gemini's thinking shows only in the total.
    hidden = max(count(report, "total_tokens") - max(prompt, uncached + read) - output, 0)
    reasoning = min(count(report, f"{output_name}_details", "reasoning_tokens"), output) + hidden
    return Usage(
        tokens=Tokens(uncached, read, written, 0, output + hidden, reasoning),
        unsorted_writes=written,
        reported_micros=reported_cost(report),
    )


def billed_tokens(usage: Usage, *, asked_hour_cache: bool) -> Tokens:
    tokens, moved = usage.tokens, usage.unsorted_writes
    if not (asked_hour_cache and moved):
        return tokens
    return replace(tokens, cache_write=tokens.cache_write - moved, cache_write_1h=tokens.cache_write_1h + moved)


def charge(rates: Rates, tokens: Tokens, usage: Usage, unknown_fees: int) -> int:
    """At the pinned prices, or the provider's own figure where that is higher. That figure includes its fees."""
    cost = -(-prices.cost(rates, tokens) * usage.percent // 100)
    if usage.reported_micros is not None:
        return max(cost, usage.reported_micros)
    return cost + max(usage.searches * SEARCH_FEE_MICROS, unknown_fees)
