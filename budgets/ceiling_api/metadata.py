"""Turns a record's free-form metadata into what the ledger keeps. Nothing in it can get a record refused."""

from typing import Any

import msgspec

from accounts.ids import MAX_ID_LENGTH
from accounts.json_input import storable
from budgets.rules.rows import TOKEN_KINDS
from budgets.rules.totals import Report

MAX_KEYS = 32
MAX_BYTES = 8192
MAX_TOKENS = 10**10
TRIMMED = {"_trimmed": True}


def trim(metadata: dict[str, Any]) -> dict[str, Any]:
    """The fields that fit, in order, with a mark if any were left out."""
    if len(metadata) <= MAX_KEYS and len(msgspec.json.encode(metadata)) <= MAX_BYTES:
        return metadata
    kept, room = dict(TRIMMED), MAX_BYTES - len(msgspec.json.encode(TRIMMED))
    for name, value in metadata.items():
        if len(kept) < MAX_KEYS and (size := len(msgspec.json.encode({name: value}))) <= room:
            kept[name], room = value, room - size
    return kept


def label(metadata: dict[str, Any], name: str) -> str:
    value = metadata.get(name)
    return value[:MAX_ID_LENGTH] if isinstance(value, str) else ""


def is_count(value: Any) -> bool:
    return type(value) is int and 0 <= value <= MAX_TOKENS


def read_report(metadata: dict[str, Any], usage_missing: bool) -> Report:
    if not metadata:
        return Report(usage_missing=usage_missing, unpriced_reason="no model was named")
    metadata = storable(metadata)
    tokens = metadata["tokens"] if isinstance(metadata.get("tokens"), dict) else {}
    return Report(
        provider=label(metadata, "provider"),
        model=label(metadata, "model"),
        step=label(metadata, "step"),
        usage_missing=usage_missing,
        unpriced_reason=_why_unpriceable(metadata, tokens, usage_missing),
        details=trim(metadata),
        **{kind: tokens[kind] for kind in TOKEN_KINDS if is_count(tokens.get(kind))},
    )


def _why_unpriceable(metadata: dict[str, Any], tokens: dict[str, Any], usage_missing: bool) -> str:
    if not label(metadata, "model"):
        return "no model was named"
    if usage_missing or not tokens:
        return "no usage was reported"
    if not all(map(is_count, tokens.values())) or tokens.get("reasoning", 0) > tokens.get("output", 0):
        return "the token counts are malformed"
    if not any(tokens.get(kind) for kind in TOKEN_KINDS):
        return "no usage was reported"
    if tokens.get("audio_input") or tokens.get("audio_output"):
        return "audio tokens have no price"
    if metadata.get("service_tier") not in (None, "default", "standard", "auto", "flex"):
        return "this service tier has no price"
    return ""
