"""Runs Django on a fixed pool of threads. Its own ASGI handler would open a database connection per request."""

from typing import Any

from a2wsgi import WSGIMiddleware
from django.core.wsgi import get_wsgi_application
from starlette.types import Message, Receive, Scope, Send

from accounts.json_input import MAX_BODY_BYTES
from accounts.request_body import read_body

THREADS = 16

_django: Any = get_wsgi_application()
_pool: Any = WSGIMiddleware(_django, workers=THREADS)


async def django_app(scope: Scope, receive: Receive, send: Send) -> None:
    # Read here, so that a slow client holds no thread. Django refuses an oversized body by its length alone.
    body = await read_body(receive, MAX_BODY_BYTES)
    length = MAX_BODY_BYTES + 1 if body is None else len(body)
    headers = [header for header in scope["headers"] if header[0] != b"content-length"]

    async def replay() -> Message:
        return {"type": "http.request", "body": body or b""}

    await _pool({**scope, "headers": [*headers, (b"content-length", b"%d" % length)]}, replay, send)
