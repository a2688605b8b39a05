"""A model call's JSON, split no deeper than it has to be. What we do not change goes upstream byte for byte."""

import re
from typing import Any

import msgspec
from msgspec import Raw

from accounts.errors import InvalidRequest, TooLarge
from accounts.json_input import storable

MAX_BYTES = 32 * 1024 * 1024
# Parsed, a tiny value takes fifty times its bytes, so their number has a limit too.
MAX_VALUES = 500_000
MAX_PARTS = 100_000

STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)

_split = msgspec.json.Decoder(dict[str, list[Raw] | dict[str, Raw] | str | int | float | bool | None]).decode
encode = msgspec.json.Encoder().encode
decode = msgspec.json.Decoder().decode

# What reading a body, or any piece of one, can raise.
UNREADABLE = (msgspec.MsgspecError, RecursionError, UnicodeError, OverflowError)


def too_large() -> TooLarge:
    return TooLarge("The request body is larger than 32 MiB.")


def unreadable(error: Exception) -> InvalidRequest:
    cause = "it is nested too deeply" if isinstance(error, RecursionError) else str(error)[:200]
    return InvalidRequest(f"The body is not a JSON object that can be read: {cause}.")


def _separators(text: bytes) -> int:
    return text.count(b",") + text.count(b"[") + text.count(b"{")


def _has_too_many_values(text: bytes) -> bool:
    if len(text) <= MAX_VALUES or _separators(text) <= MAX_VALUES:
        return False
    # Commas in the conversation's own text are not values.
    without_text, strings = STRING.subn(b"", text, count=2 * MAX_VALUES)
    return strings == 2 * MAX_VALUES or _separators(without_text) > MAX_VALUES


class Body:
    def __init__(self, text: bytes) -> None:
        if _has_too_many_values(text):
            raise TooLarge(f"The request body has more than {MAX_VALUES:,} JSON values.")
        # Lists and objects hold their items still unparsed.
        self.fields: dict[str, Any] = _split(text.removeprefix(b"\xef\xbb\xbf"))
        # What was taken out of the request, to tell the caller and to show on the call.
        self.dropped: dict[str, None] = {}
        self.hosted_tools: list[str] = []

    def drop(self, name: str) -> None:
        self.dropped[storable(name)] = None

    def value(self, name: str) -> Any:
        """A field, parsed whole."""
        value = self.fields.get(name)
        return decode(encode(value)) if type(value) in (list, dict) else value

    def object(self, name: str) -> dict[str, Any]:
        value = self.value(name)
        if value is not None and type(value) is not dict:
            raise InvalidRequest(f"{name}: must be an object.", field=name)
        return value or {}

    def items(self, name: str) -> list[Raw]:
        items = self.fields.get(name)
        if items is not None and (type(items) is not list or len(items) > MAX_PARTS):
            raise InvalidRequest(f"{name}: must be a list of at most {MAX_PARTS:,} items.", field=name)
        return items or []

    def count(self, name: str, highest: int = 10**12) -> int | None:
        value = self.fields.get(name)
        if value is None:
            return None
        if type(value) not in (int, float) or not 1 <= value <= highest or value != int(value):
            raise InvalidRequest(f"{name}: must be a whole number from 1 to {highest:,}.", field=name)
        return int(value)

    def set(self, name: str, value: Any) -> None:
        """An empty value removes the field."""
        if value in ([], {}, None):
            self.fields.pop(name, None)
        else:
            self.fields[name] = value
