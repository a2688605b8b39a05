"""A tiny streamed request in each API family, and what its answer shows."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from accounts.money import MICROS_PER_DOLLAR
from catalog.prices import Tokens
from catalog.providers import CHAT, MESSAGES, RESPONSES
from models_app.checks.failures import dig, parse_json

TOOL = "report_status"
TOOL_DESCRIPTION = "Reports that the connection works."
TOOL_SCHEMA = {"type": "object", "properties": {"status": {"type": "string"}}, "required": ["status"]}
MAX_COUNT = 10**9


def request_body(api_mode: str, model: str, *, with_tool: bool) -> dict[str, Any]:
    """All but the output cap."""
    prompt = [{"role": "user", "content": f"Call {TOOL} with status OK." if with_tool else "Reply with OK."}]
    named = {"name": TOOL, "description": TOOL_DESCRIPTION}
    body: dict[str, Any]
    tool: dict[str, Any]
    choice: dict[str, Any]
    if api_mode == CHAT:
        body = {"messages": prompt, "stream_options": {"include_usage": True}}
        tool = {"type": "function", "function": {**named, "parameters": TOOL_SCHEMA}}
        choice = {"type": "function", "function": {"name": TOOL}}
    elif api_mode == RESPONSES:
        body = {"input": prompt, "store": False}
        tool = {"type": "function", **named, "parameters": TOOL_SCHEMA}
        choice = {"type": "function", "name": TOOL}
    else:
        body = {"messages": prompt}
        tool = {**named, "input_schema": TOOL_SCHEMA}
        choice = {"type": "tool", "name": TOOL}
    return {"model": model, "stream": True, **body, **({"tools": [tool], "tool_choice": choice} if with_tool else {})}


@dataclass
class Answer:
    """What a stream has shown so far."""

    api_mode: str
    families: set[str] = field(default_factory=set)
    finished: bool = False
    called_tool: bool = False
    error: Any = None
    # The error body or the unstreamed answer that came in place of events.
    other_lines: list[bytes] = field(default_factory=list)
    usage: dict[str, Any] = field(default_factory=dict)

    def read(self, chunks: Iterable[bytes]) -> None:
        for line in _lines(chunks):
            if not line.startswith(b"data:"):
                self.other_lines.append(line)
            elif (data := line[5:].strip()) == b"[DONE]":
                self.finished = True
                return
            elif self._take(parse_json(data)):
                return
        if not self.families and (whole := parse_json(b"\n".join(self.other_lines))):
            self.error = self.error or dig(whole, "error") or dig(whole, 0, "error")
            self._note_usage(dig(whole, "usage"))

    def _take(self, event: Any) -> bool:
        """True for the last event of a stream."""
        kind = str(dig(event, "type"))
        if dig(event, "choices", 0, "delta") is not None:
            self.families.add(CHAT)
        elif kind.startswith("response."):
            self.families.add(RESPONSES)
        elif kind.startswith(("message_", "content_block_")):
            self.families.add(MESSAGES)

        self.error = self.error or dig(event, "error") or dig(event, "response", "error")
        if kind in ("error", "response.failed"):
            self.error = self.error or {"message": dig(event, "message"), "code": dig(event, "code")}
        for usage in (dig(event, "usage"), dig(event, "response", "usage"), dig(event, "message", "usage")):
            self._note_usage(usage)
        self.called_tool |= TOOL in (
            dig(event, "choices", 0, "delta", "tool_calls", 0, "function", "name"),
            dig(event, "item", "name"),
            dig(event, "content_block", "name"),
        )
        last = kind in ("response.completed", "response.incomplete", "message_stop")
        self.finished |= last or bool(dig(event, "choices", 0, "finish_reason") or dig(event, "delta", "stop_reason"))
        return last

    def _note_usage(self, usage: Any) -> None:
        # Counts are running totals, and a later report may leave some out.
        if isinstance(usage, dict):
            self.usage |= {name: value for name, value in usage.items() if value is not None}

    @property
    def tokens(self) -> Tokens | None:
        """These prompts are too short for any provider to cache, so every prompt token counts as input."""
        counts = {name: n for name, n in self.usage.items() if type(n) is int and 0 <= n <= MAX_COUNT}
        prompt = counts.get("prompt_tokens", counts.get("input_tokens"))
        output = counts.get("completion_tokens", counts.get("output_tokens"))
        # The figures that open a stream are not its bill.
        if prompt is None or output is None or (self.families and not self.finished):
            return None
        # Gemini reports thinking in the total alone.
        return Tokens(input=prompt, output=max(output, counts.get("total_tokens", 0) - prompt))

    @property
    def reported_cost_micros(self) -> int | None:
        """OpenRouter's own charge."""
        dollars = self.usage.get("cost")
        if type(dollars) not in (int, float) or not 0 <= self.usage["cost"] <= MAX_COUNT:
            return None
        return math.ceil(round(Decimal(self.usage["cost"]), 12) * MICROS_PER_DOLLAR)


def _lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    rest = b""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        yield from lines
    yield rest
