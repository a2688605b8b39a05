"""Reads usage from an answer on the side, while its bytes pass to the client."""

import re
from collections.abc import Callable
from typing import Any

from gateway.body import UNREADABLE, decode
from gateway.families.base import Meter
from gateway.usage import BadUsage

MAX_LINE_BYTES = 16 * 1024 * 1024
# Inside a JSON string the quotes would be escaped, so a model's own words never match.
USAGE = re.compile(rb'"usage"\s*:\s*\{')
LAST_EVENT = re.compile(rb"^(data: ?\[DONE\]|event: ?message_stop)", re.MULTILINE)


def _give(meter: Meter, take: Callable[[dict[str, Any]], None], text: bytes) -> None:
    try:
        if type(parsed := decode(text)) is dict:
            take(parsed)
    except (*UNREADABLE, BadUsage, TypeError):
        # Whatever it was, it may have been billed.
        meter.void()


def read_whole(meter: Meter, body: bytes) -> None:
    _give(meter, meter.whole, body)


class StreamReader:
    """Parses every event until the first output, and from then on only those that carry usage."""

    def __init__(self, meter: Meter) -> None:
        self.meter = meter
        self.unfinished: list[bytes] = []
        self.unfinished_size = 0

    def feed(self, chunk: bytes, *, is_last: bool) -> None:
        end = len(chunk) if is_last else chunk.rfind(b"\n") + 1
        if end or is_last:
            lines = b"".join([*self.unfinished, chunk[:end]]) if self.unfinished else chunk[:end]
            self.unfinished, self.unfinished_size = [], 0
            self._read(lines)
        if end < len(chunk):
            self.unfinished.append(chunk[end:])
            self.unfinished_size += len(chunk) - end
            if self.unfinished_size > MAX_LINE_BYTES:
                self.unfinished, self.unfinished_size = [], 0
                self.meter.void()

    def _read(self, lines: bytes) -> None:
        at = 0
        while at < len(lines):
            if self.meter.has_output:
                # A plain search is many times faster than a pattern that starts with a quote.
                if (at := lines.find(b'"usage"', at)) < 0 or not (found := USAGE.search(lines, at)):
                    break
                at = lines.rfind(b"\n", 0, found.start()) + 1
            end = lines.find(b"\n", at)
            end = len(lines) if end < 0 else end
            self._line(lines[at:end])
            at = end + 1
        ending = lines[-100:]
        if (b"[DONE]" in ending or b"message_stop" in ending) and LAST_EVENT.search(ending):
            self.meter.done()

    def _line(self, line: bytes) -> None:
        if line.startswith(b"data:") and (data := line[5:].strip()) not in (b"", b"[DONE]"):
            _give(self.meter, self.meter.event, data)
