"""The one HTTP client that model calls leave through, under the outbound address policy."""

import socket
from functools import cache, lru_cache
from urllib.parse import quote

import aiohttp
from aiohttp.abc import ResolveResult
from yarl import URL

from budgets.ceiling_api.endpoint import Request
from catalog import outbound
from gateway.families.base import Family
from models_app.routes import Route

CONNECT_SECONDS = 10
# Shorter than any common server's. A call sent on a connection that was just closed cannot be told from a lost one.
KEEP_ALIVE_SECONDS = 4
MAX_ANSWER_BYTES = 64 * 1024 * 1024

# After these nothing has reached the provider.
NOT_SENT = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, outbound.OutboundError)
BROKEN = (aiohttp.ClientError, TimeoutError)


class VettingResolver(aiohttp.ThreadedResolver):
    """Gives the connector only addresses that the policy allows, so those are what it connects to."""

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        found = await super().resolve(host, port, family)
        allowed = outbound.allowed_addresses(host, port, [address["host"] for address in found])
        return [address for address in found if address["host"] in allowed]


@cache
def session() -> aiohttp.ClientSession:
    connector = aiohttp.TCPConnector(
        limit=0, resolver=VettingResolver(), ssl=outbound.tls_context(), keepalive_timeout=KEEP_ALIVE_SECONDS
    )
    return aiohttp.ClientSession(
        connector=connector,
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(total=None, connect=CONNECT_SECONDS),
        headers={"user-agent": "AgentBill", "content-type": "application/json", "accept-encoding": "identity"},
    )


async def close() -> None:
    if session.cache_info().currsize:
        await session().close()


_url = lru_cache(maxsize=1024)(URL)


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


async def post(url: str, headers: dict[str, str], body: bytes) -> aiohttp.ClientResponse:
    return await session().post(_url(url), data=body, headers=headers, allow_redirects=False)


async def read_whole(response: aiohttp.ClientResponse) -> bytes:
    chunks, size = [], 0
    while chunk := await response.content.readany():
        chunks.append(chunk)
        size += len(chunk)
        if size > MAX_ANSWER_BYTES:
            raise aiohttp.ClientPayloadError("The answer is too large.")
    return b"".join(chunks)
