"""Turns a request and what the simulator was told into a status and the chunks to send."""

import math
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import cycle, islice
from typing import Any

import msgspec

from agentbill_site.simulator import answers, chat, messages, responses
from agentbill_site.simulator.dialects import (
    CHAT,
    COUNT_TOKENS,
    DIALECTS,
    KEY,
    MESSAGES,
    MODELS,
    RESPONSES,
    Json,
    Refusal,
    error_body,
)
from agentbill_site.simulator.listings import Listings
from agentbill_site.simulator.metering import Memory
from agentbill_site.simulator.rules import Behaviour, Call, Rules

FAMILIES = {CHAT: chat, RESPONSES: responses, MESSAGES: messages}
JSON, EVENT_STREAM = "application/json", "text/event-stream"
# A key that contains this is refused.
BAD_KEY_MARK = "invalid"


@dataclass
class Reply:
    status: int
    content_type: str
    chunks: list[bytes]
    headers: dict[str, str] = field(default_factory=dict)


class Providers:
    """Everything that the simulated providers remember."""

    def __init__(self, log_limit: int) -> None:
        self.rules = Rules()
        self.listings = Listings()
        self.memory = Memory()
        self.log: deque[Call] = deque(maxlen=log_limit)
        self.bill_micros = 0
        self.billed_calls = 0
        self.in_flight = 0

    def reply(self, call: Call, behaviour: Behaviour, query: Mapping[str, str]) -> Reply:
        try:
            return _as_told(behaviour) or self._as_provider(call, behaviour, query)
        except Refusal as refusal:
            return _json(error_body(call.provider, call.api, refusal), refusal.status)

    def _as_provider(self, call: Call, behaviour: Behaviour, query: Mapping[str, str]) -> Reply:
        if not call.api:
            raise Refusal(404, f"Unknown request URL: {call.method} {call.path}", "unknown_url")
        _check_headers(call, behaviour)
        if call.api == MODELS:
            return _json(self.listings.page(call.provider, query, behaviour.page_size))
        if call.api == KEY:
            return _json({"data": {"label": "Simulated key", "limit": None, "usage": self.bill_micros / 1e6}})
        try:
            if call.api == COUNT_TOKENS:
                answers.find_model(call, behaviour, self.listings)
                return _json({"input_tokens": answers.count_prompt(call)})
            answer = answers.generate(call, behaviour, self.listings, self.memory)
        except (AttributeError, KeyError, TypeError) as error:
            raise Refusal(400, f"The request is not a valid {call.api} body: {error!r}") from None
        # Billed whole before a byte is sent, like a provider that keeps generating after its client has gone.
        call.usage, call.cost_micros = answer.usage, math.ceil(answer.dollars * 1_000_000)
        self.bill_micros += call.cost_micros
        self.billed_calls += 1
        family = FAMILIES[call.api]
        if not call.json.get("stream"):
            return _json(family.whole(answer))
        events = family.events(answer)
        if behaviour.error_after is not None:
            events = [*islice(events, behaviour.error_after), family.STREAM_ERROR]
        return Reply(200, EVENT_STREAM, [_frame(event) for event in events])


def _as_told(behaviour: Behaviour) -> Reply | None:
    if behaviour.redirect:
        status = 307 if behaviour.status == 200 else behaviour.status
        return Reply(status, JSON, [b"{}"], {"location": behaviour.redirect})
    if behaviour.replay is not None:
        is_stream = behaviour.replay.lstrip().startswith((b"data:", b"event:", b":"))
        return Reply(behaviour.status, EVENT_STREAM if is_stream else JSON, [behaviour.replay])
    if isinstance(behaviour.body, str):
        return Reply(behaviour.status, "text/plain", [behaviour.body.encode()])
    if behaviour.body is not None:
        return _json(behaviour.body, behaviour.status)
    if behaviour.status != 200:
        raise Refusal(behaviour.status, f"The simulator was told to answer {behaviour.status}.")
    return None


def _check_headers(call: Call, behaviour: Behaviour) -> None:
    is_public = (call.provider, call.api) == ("openrouter", MODELS)
    if not is_public and (not call.key or BAD_KEY_MARK in call.key or behaviour.reject_key):
        status, message = DIALECTS[call.provider].bad_key
        raise Refusal(status, message.format(key=call.key, ending=call.key[-4:]), "invalid_api_key")
    if call.provider == "anthropic" and call.api != CHAT and "anthropic-version" not in call.headers:
        raise Refusal(400, "anthropic-version: header is required")


def _json(body: Any, status: int = 200) -> Reply:
    return Reply(status, JSON, [msgspec.json.encode(body)])


def _frame(event: Json | str) -> bytes:
    if isinstance(event, str):
        return f"data: {event}\n\n".encode()
    name = f"event: {event['type']}\n" if "type" in event else ""
    return b"%sdata: %s\n\n" % (name.encode(), msgspec.json.encode(event))


def recut(chunks: list[bytes], sizes: tuple[int, ...]) -> Iterator[bytes]:
    """The same bytes in chunks of the given sizes, which repeat."""
    whole, start = b"".join(chunks), 0
    for size in cycle(max(size, 1) for size in sizes):
        if start >= len(whole):
            return
        yield whole[start : start + size]
        start += size
