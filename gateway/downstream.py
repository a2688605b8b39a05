"""The client's side of a model call."""

import asyncio
from urllib.parse import quote

from starlette.types import Message, Receive, Send

from accounts.errors import Problem
from gateway.body import encode
from gateway.families.base import Family

Headers = list[tuple[bytes, bytes]]
PRINTABLE = "".join(map(chr, range(0x20, 0x7F)))


def header_text(text: str) -> bytes:
    return (text if text.isascii() and text.isprintable() else quote(text, safe=PRINTABLE)).encode()


class Downstream:
    def __init__(self, family: Family, receive: Receive, send: Send) -> None:
        self.family = family
        self.receive = receive
        self.send = send
        # Our own headers, which go on whatever answer the call comes to.
        self.headers: dict[bytes, bytes] = {}
        self.has_started = False
        self.has_ended = False
        self._disconnect: asyncio.Future[Message] | None = None

    def is_gone(self) -> bool:
        """Watching starts with the first question, so that a quick call never pays for it."""
        if self._disconnect is None:
            self._disconnect = asyncio.ensure_future(self.receive())
        return self.has_ended or self._disconnect.done()

    def stop_watching(self) -> None:
        if self._disconnect:
            self._disconnect.cancel()

    async def start(self, status: int, headers: Headers) -> None:
        if not self.has_started:
            self.has_started = True
            ours = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff"), *self.headers.items()]
            await self.send({"type": "http.response.start", "status": status, "headers": [*headers, *ours]})

    async def write(self, chunk: bytes, *, is_last: bool) -> None:
        if not self.has_ended and (chunk or is_last):
            self.has_ended = is_last
            await self.send({"type": "http.response.body", "body": chunk, "more_body": not is_last})

    async def answer(self, status: int, headers: Headers, body: bytes) -> None:
        await self.start(status, headers)
        await self.write(body, is_last=True)

    async def fail(self, problem: Problem) -> None:
        """In the API's own shape: as the answer, or as the last event of a stream that has begun."""
        if self.has_started:
            await self.write(b"\n\n" + self.family.error_event(problem), is_last=True)
            return
        headers = [(b"content-type", b"application/json")]
        if problem.status in (402, 429):
            is_final = problem.status == 402
            headers += (
                [(b"x-should-retry", b"false")] if is_final else [(b"x-should-retry", b"true"), (b"retry-after", b"2")]
            )
        await self.answer(problem.status, headers, encode(self.family.error_body(problem)))
