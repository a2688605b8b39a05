"""The simulator's own token count, prompt cache and prices."""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import accumulate
from typing import Any

import msgspec

from agentbill_site.simulator.dialects import Json

BYTES_PER_TOKEN = 4
IMAGE_TOKENS = 1000
FILE_TOKENS = 3000
TOKENS_PER_MESSAGE = 3
# Anthropic's hidden system prompt for tool use.
TOOL_PROMPT_TOKENS = 346
SHORTEST_CACHED_PREFIX = 1024
MAX_REMEMBERED = 200_000

FIXED_TOKENS = {
    **dict.fromkeys(("image", "image_url", "input_image"), IMAGE_TOKENS),
    **dict.fromkeys(("document", "file", "input_file"), FILE_TOKENS),
}
NOT_CONTENT = ("type", "role", "cache_control")


@dataclass
class Usage:
    """The first five do not overlap; `reasoning` is a part of `output`."""

    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0
    output: int = 0
    reasoning: int = 0

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write + self.cache_write_1h


@dataclass(frozen=True)
class Part:
    """A tool, a block of content or a message's envelope: the unit that prompts are cached in."""

    content: Any
    tokens: int
    # The lifetime that its `cache_control` asks for.
    breakpoint: str | None = None


def text_tokens(text: str) -> int:
    return math.ceil(len(text.encode()) / BYTES_PER_TOKEN)


def prompt_parts(body: Json) -> list[Part]:
    parts = [_part(tool, whole=True) for tool in body.get("tools") or []]
    parts += _blocks(body.get("system") or body.get("instructions"))
    conversation = body.get("messages") or body.get("input") or []
    for message in [{"content": conversation}] if isinstance(conversation, str) else conversation:
        envelope = {name: value for name, value in message.items() if name != "content"}
        parts += [Part(envelope, TOKENS_PER_MESSAGE + _tokens(envelope)), *_blocks(message.get("content"))]
    return parts


def _blocks(content: Any) -> Iterator[Part]:
    return map(_part, [{"type": "text", "text": content}] if isinstance(content, str) else content or [])


def _part(block: Json, *, whole: bool = False) -> Part:
    content = {name: value for name, value in block.items() if name != "cache_control"}
    tokens = text_tokens(msgspec.json.encode(content).decode()) if whole else _tokens(content)
    return Part(content, tokens, lifetime(block))


def lifetime(holder: Json) -> str | None:
    return holder["cache_control"].get("ttl", "5m") if holder.get("cache_control") else None


def _tokens(value: Any) -> int:
    if isinstance(value, list):
        return sum(map(_tokens, value))
    if isinstance(value, dict):
        fixed = FIXED_TOKENS.get(str(value.get("type")))
        return fixed or sum(_tokens(item) for name, item in value.items() if name not in NOT_CONTENT)
    return 0 if value is None else text_tokens(str(value))


class Memory:
    """What a provider keeps between calls: cached prefixes and stored responses."""

    def __init__(self) -> None:
        self._prefixes: set[bytes] = set()
        self.stored_tokens: dict[str, int] = {}

    def store(self, response_id: str, tokens: int) -> None:
        if len(self.stored_tokens) >= MAX_REMEMBERED:
            del self.stored_tokens[next(iter(self.stored_tokens))]
        self.stored_tokens[response_id] = tokens

    def through_cache(self, owner: str, parts: list[Part], breakpoints: dict[int, str]) -> Usage:
        """Reads the longest known prefix, and writes from there to the last breakpoint (a part's index)."""
        ends = list(accumulate(part.tokens for part in parts))
        last = max(breakpoints, default=-1)
        if last < 0 or ends[last] < SHORTEST_CACHED_PREFIX:
            return Usage(input=sum(part.tokens for part in parts))
        if len(self._prefixes) > MAX_REMEMBERED:
            self._prefixes.clear()
        digest, read = hashlib.sha256(owner.encode()), 0
        for part, end in zip(parts[: last + 1], ends, strict=False):
            digest.update(msgspec.json.encode(part.content, order="sorted"))
            if end >= SHORTEST_CACHED_PREFIX and digest.digest() in self._prefixes:
                read = end
            self._prefixes.add(digest.digest())
        hour = max([read, *(ends[index] for index, ttl in breakpoints.items() if ttl == "1h")])
        return Usage(
            input=ends[-1] - ends[last], cache_read=read, cache_write_1h=hour - read, cache_write=ends[last] - hour
        )


def dollars(pricing: Json, usage: Usage) -> Decimal:
    """By OpenRouter's rules: an override applies above its threshold and inherits what it leaves out."""
    for override in pricing.get("overrides", []):
        if usage.prompt > override.get("min_prompt_tokens", math.inf):
            pricing = {**pricing, **override}
    write = pricing.get("input_cache_write", pricing["prompt"])
    charges = [
        (usage.input, pricing["prompt"]),
        (usage.cache_read, pricing.get("input_cache_read", pricing["prompt"])),
        (usage.cache_write, write),
        (usage.cache_write_1h, pricing.get("input_cache_write_1h", write)),
        (usage.output, pricing["completion"]),
    ]
    return sum((tokens * Decimal(price) for tokens, price in charges), Decimal())
