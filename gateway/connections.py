"""Pooled HTTP/1.1 connections to providers: asyncio for sockets and TLS, httptools (llhttp) for parsing.

A general client spends several Python calls on every event of a stream, which triples the cost of relaying one.
"""

import asyncio
import socket
import time
from typing import NamedTuple, Self, cast

import httptools

from catalog import outbound

CONNECT_SECONDS = 10
# Shorter than any common server's. A call sent on a connection that was just closed cannot be told from a lost one.
KEEP_ALIVE_SECONDS = 4
MAX_HEAD_BYTES = 64 * 1024
# With this much unread, the socket is left alone, so a slow client slows its provider.
MAX_UNREAD_BYTES = 128 * 1024


class NotSent(Exception):
    """Nothing has reached the provider. The message is safe to show."""


class Broken(Exception):
    """The request was sent, and no whole answer came."""


class Origin(NamedTuple):
    host: str
    port: int
    is_tls: bool


class Connection(asyncio.Protocol):
    """Carries one request at a time. Leaving its `with` block returns it to the pool, if its answer was read."""

    transport: asyncio.Transport

    def __init__(self, origin: Origin) -> None:
        self.origin = origin
        self.idle_since = 0.0
        self.status = 0
        self.headers: dict[bytes, bytes] = {}
        self._chunks: list[bytes] = []
        # The parser calls this for each piece of the body, so no Python runs there.
        self.on_body = self._chunks.append
        self._parser = httptools.HttpResponseParser(self)
        self._unread = 0
        self._is_complete = True
        self._is_reusable = self._is_broken = False
        self._waiter: asyncio.Future[None] | None = None

    async def send(self, head: bytes, body: bytes) -> None:
        """Returns when the answer's headers have come."""
        self.status, self.headers, self._unread, self._is_complete = 0, {}, 0, False
        self.transport.writelines((head, body))
        while not self.status:
            await self._more()

    async def read(self) -> tuple[bytes, bool]:
        """Whatever has arrived, and whether that is the end."""
        while not self._chunks and not self._is_complete:
            await self._more()
        chunk = b"".join(self._chunks)
        self._chunks.clear()
        self._resume()
        return chunk, self._is_complete

    def _more(self) -> asyncio.Future[None]:
        if self._is_broken:
            raise Broken
        if self.status:
            self._resume()
        self._waiter = asyncio.get_running_loop().create_future()
        return self._waiter

    def _resume(self) -> None:
        if self._unread > MAX_UNREAD_BYTES and not self.transport.is_closing():
            self.transport.resume_reading()
        self._unread = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._is_complete and self._is_reusable and not self._chunks and not self.transport.get_write_buffer_size():
            self.idle_since = time.monotonic()
            _idle.setdefault(self.origin, []).append(self)
        else:
            self.transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._unread += len(data)
        try:
            if self._is_complete:
                raise Broken
            self._parser.feed_data(data)
            if not self.status and self._unread > MAX_HEAD_BYTES:
                raise Broken
        except (Broken, httptools.HttpParserError, httptools.HttpParserUpgrade):
            self._is_broken = True
            self.transport.abort()
        if self._unread > MAX_UNREAD_BYTES and not self._is_broken:
            self.transport.pause_reading()
        self._wake()

    def connection_lost(self, error: Exception | None) -> None:
        # An answer that states no length ends with its connection.
        ends_here = self.status and not {b"content-length", b"transfer-encoding"} & self.headers.keys()
        self._is_complete |= bool(ends_here) and error is None and not self._is_broken
        self._is_broken = True
        self._wake()

    def _wake(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)

    def on_message_begin(self) -> None:
        if self._is_complete:
            raise Broken

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self.status:
            self.headers[name.lower()] = value

    def on_headers_complete(self) -> None:
        if (status := self._parser.get_status_code()) >= 200:
            self.status, self._is_reusable = status, self._parser.should_keep_alive()
        else:
            self.headers = {}

    def on_message_complete(self) -> None:
        self._is_complete = bool(self.status)


_idle: dict[Origin, list[Connection]] = {}


async def connection_to(origin: Origin) -> Connection:
    idle, fresh_since = _idle.get(origin), time.monotonic() - KEEP_ALIVE_SECONDS
    while idle:
        connection = idle.pop()
        if connection.idle_since > fresh_since and not connection.transport.is_closing():
            return connection
        connection.transport.close()
    try:
        async with asyncio.timeout(CONNECT_SECONDS):
            return await _connect(origin)
    except outbound.OutboundError as error:
        raise NotSent(str(error)) from None
    except (OSError, UnicodeError):
        raise NotSent("The connection failed.") from None


async def resolve(host: str, port: int) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(address[4][0]) for address in found))


async def _connect(origin: Origin) -> Connection:
    """To an address that the policy has allowed, never to the name again. The certificate is checked by name."""
    host, port, is_tls = origin
    addresses = outbound.allowed_addresses(host, port, await resolve(host, port))
    tls = {"ssl": outbound.tls_context(), "server_hostname": host.rstrip(".")} if is_tls else {}
    for address in addresses:
        try:
            # One address that never answers must leave time for the next.
            async with asyncio.timeout(CONNECT_SECONDS / min(len(addresses), 3)):
                connect = asyncio.get_running_loop().create_connection
                return (await connect(lambda: Connection(origin), address, port, **tls))[1]  # type: ignore[call-overload,no-any-return]
        except OSError:
            continue
    raise ConnectionError


def close_idle() -> None:
    fresh_since = time.monotonic() - KEEP_ALIVE_SECONDS
    for idle in _idle.values():
        while idle and idle[0].idle_since <= fresh_since:
            idle.pop(0).transport.close()
