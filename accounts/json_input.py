"""Reads a JSON request body within fixed limits. Every refusal names the field where there is one."""

import json
import re
from typing import Any

from accounts.errors import InvalidRequest, TooLarge

MAX_BODY_BYTES = 1024 * 1024
MAX_DEPTH = 32

# No database stores these: NUL, and half of a surrogate pair.
UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[\[\]{}]', re.DOTALL)


def too_large() -> TooLarge:
    return TooLarge("The request body is larger than 1 MiB.")


def _integer(digits: str) -> int | float:
    # Python refuses to read very long integers. As a float, one reaches its field's own range check.
    return int(digits) if len(digits) < 20 else float(digits)


def _number(digits: str) -> int | float:
    number = float(digits)
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


_decoder = json.JSONDecoder(parse_int=_integer, parse_float=_number)


def parse_object(body: bytes) -> dict[str, Any]:
    try:
        text = body.decode("utf-8-sig")
        _check_depth(text)
        parsed = _decoder.decode(text)
    except ValueError as error:
        raise InvalidRequest(f"The body is not valid JSON: {error}.") from None
    if not isinstance(parsed, dict):
        raise InvalidRequest("The body must be a JSON object.")
    return parsed


def parse_storable_object(body: bytes) -> dict[str, Any]:
    parsed = parse_object(body)
    for field, value in parsed.items():
        if storable([field, value]) != [field, value]:
            raise InvalidRequest(f"{storable(field)}: contains NUL or half of a surrogate pair.")
    return parsed


def _check_depth(text: str) -> None:
    if text.count("[") + text.count("{") <= MAX_DEPTH:
        return
    depth, field = 0, "body"
    for match in TOKEN.finditer(text):
        token = match[0]
        if token[0] == '"':
            field = token[1:-1][:100] if depth == 1 else field
            continue
        depth += 1 if token in "[{" else -1
        if depth > MAX_DEPTH:
            raise InvalidRequest(f"{field}: nested more than {MAX_DEPTH} levels deep.", field=field)


def storable(value: Any) -> Any:
    """`value` with every character that no database stores replaced."""
    if isinstance(value, str):
        return UNSTORABLE.sub("\N{REPLACEMENT CHARACTER}", value)
    if isinstance(value, dict):
        return {storable(key): storable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [storable(item) for item in value]
    return value
