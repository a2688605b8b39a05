"""Prepares a call's body for its route, and describes the prompt that the provider will see."""

from functools import reduce
from operator import attrgetter, or_
from typing import Any

from msgspec import Raw, Struct

from accounts.errors import InvalidInput, InvalidRequest
from catalog.prices import MILLION
from gateway import parts
from gateway.body import Body, encode
from gateway.families.base import Family
from gateway.parts import Part, part_of
from gateway.tools import Allowed, ToolFilter
from gateway.usage import SEARCH_FEE_MICROS, SEARCH_RESULT_TOKENS
from models_app.routes import Route

# Fields that never reach the model. Any other may, so it counts.
NOT_PROMPT = frozenset(
    {
        *("model", "stream", "stream_options", "max_tokens", "max_completion_tokens", "max_output_tokens", "n"),
        *("temperature", "top_p", "top_k", "seed", "user", "metadata", "client_metadata", "safety_identifier"),
        *("store", "include", "service_tier", "provider", "prompt_cache_key", "cache_control", "previous_response_id"),
        "thread",
    }
)
SCHEMA_FIELDS = ("tools", "functions", "response_format", "output_config", "output_format", "text")

# What providers add unseen: a chat template; instructions for tools or a schema (Anthropic's reach 804 tokens); and
# the definition of each of their own tools (Anthropic's computer toolset is about 4,500).
TEMPLATE_TOKENS = 128
INSTRUCTION_TOKENS = 1024
BUILT_IN_TOOL_TOKENS = 5000

_flags, _digest = attrgetter("flags"), attrgetter("digest")


class Prompt(Struct, kw_only=True):
    parts: list[Part]
    digests: tuple[bytes, ...]
    flags: int
    overhead: int
    previous_response: str
    # Whether the provider's count of it will hold for a later call that repeats it.
    is_repeatable: bool


def prepare(family: Family, body: Body, route: Route, permissions: frozenset[str]) -> Prompt:
    """Forces the model, and takes out what the run may not use or cannot bound."""
    family.refuse_price_changes(body)
    if body.fields.get("stream") not in (None, True, False):
        raise InvalidRequest("stream: must be true or false.", field="stream")
    body.fields["model"] = route.model
    tools = ToolFilter(body, Allowed(permissions, route.hosted_tool_allowance_micros is not None))
    for field in ("tools", "functions"):
        if field in body.fields:
            tools.filter_list(field)
    conversation = _conversation(family, body, tools)
    declares_tools = any(part.flags & parts.NAMES_TOOLS for part in conversation) if body.dropped else False
    if body.dropped:
        tools.repair_choice(declares_tools or "tools" in body.fields or "functions" in body.fields)
    family.drop_hosted(body, tools)
    if body.hosted_tools:
        family.limit_searches(body, searches_covered(route))

    found: list[Part] = []
    if others := body.fields.keys() - NOT_PROMPT - {family.conversation}:
        found += [part for name in family.preamble for part in _parts_of(body.fields.get(name))]
        found += [part_of(encode([name, body.fields[name]])) for name in sorted(others.difference(family.preamble))]
    found += conversation
    previous_response, has_stored_input = family.stored_input(body)
    flags = reduce(or_, set(map(_flags, found)), parts.CHANGING if has_stored_input else 0)
    if body.fields.get("cache_control"):
        flags |= parts.cache_flags(body.value("cache_control"))
    if flags & parts.UNPRICED:
        message = f"{family.conversation}: audio and video have prices of their own, so this call cannot be bounded."
        raise InvalidInput(message, field=family.conversation, code="unbounded_field")

    has_schema = flags & parts.NAMES_TOOLS or not others.isdisjoint(SCHEMA_FIELDS)
    may_be_cut = body.fields.get("truncation") == "auto" or bool(body.fields.get("transforms"))
    return Prompt(
        parts=found,
        digests=tuple(map(_digest, found)),
        flags=flags,
        overhead=TEMPLATE_TOKENS + INSTRUCTION_TOKENS * bool(has_schema) + BUILT_IN_TOOL_TOKENS * tools.built_in_tools,
        previous_response=previous_response,
        is_repeatable=not (may_be_cut or body.hosted_tools or flags & parts.CHANGING),
    )


def search_cost(route: Route) -> int:
    """Its fee, and its results as input."""
    return SEARCH_FEE_MICROS + SEARCH_RESULT_TOKENS * route.rates.levels[-1].cache_write // MILLION


def searches_covered(route: Route) -> int:
    return max((route.hosted_tool_allowance_micros or 0) // search_cost(route), 1)


def _parts_of(value: Any) -> list[Part]:
    if type(value) is list:
        return parts.parts_of(value)
    return [] if value is None else [part_of(encode({"type": "text", "text": value}))]


def _conversation(family: Family, body: Body, tools: ToolFilter) -> list[Part]:
    if type(body.fields.get(family.conversation)) is str:
        return _parts_of(body.fields[family.conversation])
    items = body.items(family.conversation)
    found = _parts_of(items)
    if not reduce(or_, set(map(_flags, found)), 0) & parts.NAMES_TOOLS:
        return found
    filtered: list[Raw | None] = [
        tools.filter_item(raw) if part.flags & parts.NAMES_TOOLS else raw
        for raw, part in zip(items, found, strict=True)
    ]
    body.fields[family.conversation] = [raw for raw in filtered if raw is not None]
    return _parts_of(body.fields[family.conversation])
