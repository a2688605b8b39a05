"""Carries out an operation's steps over pooled connections, blocking or async."""

import asyncio
import os
import ssl
import time
import urllib.request
from typing import Any, TypeVar

import httpx

from agentbill.exchange import Reply, Request, Steps
from agentbill.settings import Settings

T = TypeVar("T")

LIMITS = httpx.Limits(max_connections=32, max_keepalive_connections=32, keepalive_expiry=20)


class Transport:
    """Uses httpx's pools without its client, so there are no redirects, cookies or .netrc, and less to run."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._headers = {"Authorization": f"Bearer {settings.api_key}", "Content-Type": "application/json"}
        self._extensions = {"timeout": httpx.Timeout(settings.timeout).as_dict()}
        self._options = _pool_options(httpx.URL(settings.base_url))
        # A connection serves one process and one event loop. Shared with a fork, it could deliver another's approval.
        self._pools: dict[int, httpx.HTTPTransport] = {}
        self._async_pools: dict[asyncio.AbstractEventLoop, httpx.AsyncHTTPTransport] = {}

    def run(self, steps: Steps[T]) -> T:
        outcome: Reply | Exception | None = None
        while True:
            try:
                step = steps.send(outcome)
            except StopIteration as finished:
                result: T = finished.value
                return result
            if isinstance(step, Request):
                outcome = self._send(step)
            else:
                time.sleep(step)

    async def run_async(self, steps: Steps[T]) -> T:
        outcome: Reply | Exception | None = None
        while True:
            try:
                step = steps.send(outcome)
            except StopIteration as finished:
                result: T = finished.value
                return result
            if isinstance(step, Request):
                outcome = await self._send_async(step)
            else:
                await asyncio.sleep(step)

    def close(self) -> None:
        if pool := self._pools.pop(os.getpid(), None):
            pool.close()

    async def close_async(self) -> None:
        if pool := self._async_pools.pop(asyncio.get_running_loop(), None):
            await pool.aclose()

    def _build(self, request: Request) -> httpx.Request:
        url = self.settings.base_url + request.path
        return httpx.Request(
            request.method, url, headers=self._headers, content=request.content, extensions=self._extensions
        )

    def _send(self, request: Request) -> Reply | Exception:
        process = os.getpid()
        pool = self._pools.get(process) or self._pools.setdefault(process, httpx.HTTPTransport(**self._options))
        try:
            response = pool.handle_request(self._build(request))
            return Reply(response.status_code, response.read())
        except httpx.RequestError as error:
            return error

    async def _send_async(self, request: Request) -> Reply | Exception:
        loop = asyncio.get_running_loop()
        if loop not in self._async_pools:
            for ended in [known for known in list(self._async_pools) if known.is_closed()]:
                self._async_pools.pop(ended, None)
            self._async_pools[loop] = httpx.AsyncHTTPTransport(**self._options)
        try:
            response = await self._async_pools[loop].handle_async_request(self._build(request))
            return Reply(response.status_code, await response.aread())
        except httpx.RequestError as error:
            return error


def _pool_options(url: httpx.URL) -> dict[str, Any]:
    if url.scheme == "http":
        # No proxy, which would see the key, and no time spent loading certificates.
        return {"limits": LIMITS, "verify": ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)}
    proxy = None if urllib.request.proxy_bypass(url.host) else urllib.request.getproxies().get("https")
    return {"limits": LIMITS, "proxy": proxy and (proxy if "://" in proxy else f"http://{proxy}")}
