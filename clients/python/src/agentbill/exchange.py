"""One request with its retries, free of I/O, so that blocking and async clients follow the same rules.

Each operation is a generator. It yields a request to send or seconds to wait, and a transport does the rest.
"""

import json
import random
from collections.abc import Generator
from typing import Any, NamedTuple, TypeVar

from agentbill.errors import UnavailableError, failure
from agentbill.settings import Settings

T = TypeVar("T")

FIRST_PAUSE_SECONDS = 0.25
LONGEST_PAUSE_SECONDS = 4


class Request(NamedTuple):
    method: str
    path: str
    content: bytes


class Reply(NamedTuple):
    status: int
    content: bytes


# A request is answered with a Reply, or with the exception that came in its place.
Steps = Generator[Request | float, Any, T]

encode = json.JSONEncoder(allow_nan=False, separators=(",", ":"), default=str).encode


def exchange(settings: Settings, method: str, path: str, fields: dict[str, Any] | None = None) -> Steps[dict[str, Any]]:
    """Every try sends the same bytes, and so the same idempotency key. Fields that are None are left out."""
    sent = {name: value for name, value in (fields or {}).items() if value is not None}
    request = Request(method, path, b"" if method == "GET" else encode(sent).encode())
    for attempt in range(settings.retries):
        try:
            return _read(settings, (yield request))
        except UnavailableError:
            yield min(FIRST_PAUSE_SECONDS * 2**attempt, LONGEST_PAUSE_SECONDS) * random.uniform(0.5, 1)
    return _read(settings, (yield request))


def _read(settings: Settings, reply: Reply | Exception) -> dict[str, Any]:
    if isinstance(reply, Exception):
        cause = str(reply) or type(reply).__name__
        raise UnavailableError(f"AgentBill at {settings.base_url} did not answer: {cause}") from reply
    try:
        body = json.loads(reply.content)
    except ValueError:
        body = None
    if not isinstance(body, dict):
        raise failure(reply.status, {})
    if reply.status != 200:
        raise failure(reply.status, body)
    return body
