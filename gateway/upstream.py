"""What a model call sends to its provider, and how a whole answer is read."""

from collections.abc import Callable
from functools import lru_cache
from urllib.parse import quote

import httpx

from budgets.ceiling_api.endpoint import Request
from gateway.connections import Broken, Connection, Origin, connection_to
from gateway.families.base import Family
from models_app.routes import Route

MAX_ANSWER_BYTES = 64 * 1024 * 1024
FIXED_HEADERS = (
    "user-agent: AgentBill\r\ncontent-type: application/json\r\naccept: */*\r\naccept-encoding: identity\r\n"
)


def headers_for(route: Route, family: Family, request: Request, task_ref: str) -> dict[str, str]:
    """Ours, and the few of the client's that select features. Its token never goes upstream."""
    headers = route.auth_headers
    if route.provider:
        headers = route.provider.call_headers(
            route.key, route.auth_mode, route.api_mode, session=quote(task_ref) if route.provider.session_header else ""
        )
    for name in family.forwarded_headers:
        if values := [value.decode("latin-1") for sent, value in request.scope["headers"] if sent == name]:
            headers[name.decode()] = ",".join(values)
    return headers


@lru_cache(maxsize=1024)
def _target(url: str) -> tuple[Origin, str]:
    parsed = httpx.URL(url)
    is_tls = parsed.scheme == "https"
    origin = Origin(parsed.raw_host.decode(), parsed.port or (443 if is_tls else 80), is_tls)
    return origin, f"POST {parsed.raw_path.decode()} HTTP/1.1\r\nhost: {parsed.netloc.decode()}\r\n{FIXED_HEADERS}"


async def post(url: str, headers: dict[str, str], body: bytes, on_send: Callable[[], None] | None = None) -> Connection:
    """Use the answer in a `with` block. A redirect is an answer like any other."""
    origin, opening = _target(url)
    # No value can break a line: keys are checked when saved, and the client's headers by our own server.
    lines = "".join([f"{name}: {value}\r\n" for name, value in headers.items()])
    head = f"{opening}{lines}content-length: {len(body)}\r\n\r\n".encode("latin-1")
    connection = await connection_to(origin)
    try:
        if on_send:
            on_send()
        await connection.send(head, body)
    except BaseException:
        connection.transport.abort()
        raise
    return connection


def require_plain(response: Connection) -> None:
    """Compression was declined, and would hide the usage and any echoed key."""
    if response.headers.get(b"content-encoding", b"identity").lower() != b"identity":
        raise Broken


async def read_whole(response: Connection) -> bytes:
    require_plain(response)
    chunks, size, is_last = [], 0, False
    while not is_last:
        chunk, is_last = await response.read()
        chunks.append(chunk)
        if (size := size + len(chunk)) > MAX_ANSWER_BYTES:
            raise Broken
    return b"".join(chunks)
