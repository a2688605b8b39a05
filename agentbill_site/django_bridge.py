"""Runs Django on a fixed pool of threads. Its own ASGI handler would open a database connection per request."""

import asyncio
import sys
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from a2wsgi import WSGIMiddleware
from django.core.wsgi import get_wsgi_application
from starlette.types import Message, Receive, Scope, Send

from accounts.json_input import MAX_BODY_BYTES
from accounts.request_body import read_body

THREADS = 16
# The event loop and the ledger's writer give up the GIL many times for each call. Beside a page that is rendering they
# would wait a whole switch interval each time to get it back.
USUAL_SWITCH_SECONDS = sys.getswitchinterval()
SWITCH_SECONDS_BESIDE_A_PAGE = 0.00005

_open_requests = 0
_django: Any = get_wsgi_application()


def _respond(environ: dict[str, Any], start_response: Any) -> Iterator[bytes]:
    """The server drops what is sent to a client that has left, so an export would otherwise run on to its end."""
    with closing(_django(environ, start_response)) as response:
        for chunk in response:
            yield chunk
            if environ["asgi.scope"]["client_left"].is_set():
                return


_pool: Any = WSGIMiddleware(_respond, workers=THREADS)  # type: ignore[arg-type]


@contextmanager
def _agents_first() -> Iterator[None]:
    global _open_requests
    _open_requests += 1
    sys.setswitchinterval(SWITCH_SECONDS_BESIDE_A_PAGE)
    try:
        yield
    finally:
        _open_requests -= 1
        if not _open_requests:
            sys.setswitchinterval(USUAL_SWITCH_SECONDS)


async def django_app(scope: Scope, receive: Receive, send: Send) -> None:
    # Read here, so that a slow client holds no thread. Django refuses an oversized body by its length alone.
    body = await read_body(receive, MAX_BODY_BYTES)
    length = MAX_BODY_BYTES + 1 if body is None else len(body)
    headers = [header for header in scope["headers"] if header[0] != b"content-length"]

    async def replay() -> Message:
        return {"type": "http.request", "body": body or b""}

    client_left = threading.Event()

    async def watch() -> None:
        # The rest of an oversized body is left unread.
        if body is not None and (await receive())["type"] == "http.disconnect":
            client_left.set()

    watching = asyncio.create_task(watch())
    headers.append((b"content-length", b"%d" % length))
    try:
        with _agents_first():
            await _pool({**scope, "headers": headers, "client_left": client_left}, replay, send)
    finally:
        watching.cancel()
