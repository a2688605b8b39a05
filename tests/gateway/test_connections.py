"""The relay's HTTP client, against loopback servers that answer with exact bytes."""

import asyncio
import ssl

import pytest
import uvloop
from django.test import override_settings

from catalog import outbound
from gateway import connections, upstream
from gateway.connections import Broken, NotSent
from tests.catalog.test_bounded_requests import NAME, certificate  # noqa: F401

OK = b"HTTP/1.1 200 OK\r\n"
HELLO = OK + b"content-length: 5\r\n\r\nhello"


def exchange(answer, *, calls=1, then_close=False, host="127.0.0.1", exempt=True, tls=None):
    """Gives each call's status and body, or its error's type; and how many connections the server saw."""
    seen = []

    async def serve(reader, writer):
        seen.append(writer)
        while await reader.read(65536):
            for at in range(0, len(answer), 7 if len(answer) < 200 else 4096):
                writer.write(answer[at : at + (7 if len(answer) < 200 else 4096)])
                await asyncio.sleep(0)
            if then_close:
                return writer.close()
        return None

    async def call(url):
        try:
            with await upstream.post(url, {}, b"{}") as response:
                return response.status, await upstream.read_whole(response)
        except (Broken, NotSent) as error:
            return type(error)

    async def run():
        server = await asyncio.start_server(serve, "127.0.0.1", 0, ssl=tls)
        origin = f"http{'s' if tls else ''}://{host}:{server.sockets[0].getsockname()[1]}"
        with override_settings(PRIVATE_UPSTREAMS=[origin] if exempt else []):
            results = [await asyncio.wait_for(call(f"{origin}/v1"), 20) for _ in range(calls)]
        server.close()
        return results

    try:
        return uvloop.run(run()), len(seen)
    finally:
        connections._idle.clear()


@pytest.mark.parametrize(
    ("answer", "then_close", "opened"),
    [
        (HELLO, False, 1),
        (OK + b"Transfer-Encoding: chunked\r\n\r\n2\r\nhe\r\n3\r\nllo\r\n0\r\nx-trailer: a\r\n\r\n", False, 1),
        (b"HTTP/1.1 103 Early Hints\r\ncontent-encoding: gzip\r\n\r\n" + HELLO, False, 1),
        (OK + b"connection: close\r\ncontent-length: 5\r\n\r\nhello", False, 2),
        (b"HTTP/1.0 200 OK\r\n\r\nhello", True, 2),
    ],
)
def test_every_framing_is_read_and_a_connection_is_reused_only_when_it_may_be(answer, then_close, opened):
    assert exchange(answer, calls=2, then_close=then_close) == ([(200, b"hello")] * 2, opened)


@pytest.mark.parametrize(
    "answer",
    [
        b"",
        b"not HTTP at all\r\n\r\n",
        HELLO[:-1],
        OK + b"transfer-encoding: chunked\r\n\r\n2\r\nhe\r\n",
        OK + b"content-encoding: gzip\r\ncontent-length: 1\r\n\r\nx",
        OK + b"x: " + b"y" * 1_000_000,
    ],
    ids=range(6),
)
def test_an_answer_that_is_cut_short_or_unreadable_is_never_taken_as_whole(answer):
    assert exchange(answer, then_close=True)[0] == [Broken]


@pytest.fixture
def every_name_is_loopback(monkeypatch):
    async def resolve(host, port):
        return ["127.0.0.1"]

    monkeypatch.setattr(connections, "resolve", resolve)


def test_a_name_that_resolves_to_a_private_address_is_never_connected_to(every_name_is_loopback):
    assert exchange(HELLO, host=NAME, exempt=False) == ([NotSent], 0)
    assert exchange(HELLO, host=NAME) == ([(200, b"hello")], 1)


def test_tls_checks_the_certificate_by_name_and_carries_large_answers(every_name_is_loopback, certificate, monkeypatch):  # noqa: F811
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(certificate)
    assert exchange(HELLO, host=NAME, tls=tls) == ([NotSent], 0)
    monkeypatch.setattr(outbound, "tls_context", lambda: ssl.create_default_context(cafile=certificate))
    assert exchange(HELLO, host=f"other.{NAME}", tls=tls) == ([NotSent], 0)
    large = b"x" * 3_000_000
    answer = OK + b"content-length: %d\r\n\r\n" % len(large) + large
    assert exchange(answer, host=NAME, tls=tls, calls=2) == ([(200, large)] * 2, 1)
