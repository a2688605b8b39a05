"""Pooled connections to the server. None follows a redirect, keeps a cookie or reads .netrc."""

import base64
import http.client
import selectors
import ssl
import time
import urllib.request
from collections import deque
from typing import NamedTuple

import httpx

from agentbill.errors import ConfigurationError
from agentbill.exchange import Reply, Request
from agentbill.settings import Settings

MAX_KEPT = 32
# Routers forget a quiet connection without telling either end.
IDLE_SECONDS = 20
# Unlike the default one, these open no file of their own for each look.
Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)


class Route(NamedTuple):
    url: httpx.URL
    headers: dict[str, str]
    timeout: float
    tls: ssl.SSLContext | None
    proxy: httpx.Proxy | None


def route_to(settings: Settings) -> Route:
    url = httpx.URL(settings.base_url)
    headers = {"Authorization": f"Bearer {settings.api_key}", "Content-Type": "application/json"}
    if url.scheme == "http":
        # No proxy, which would see the key.
        return Route(url, headers, settings.timeout, None, None)
    proxy = None if urllib.request.proxy_bypass(url.host) else urllib.request.getproxies().get("https")
    if proxy and "://" in proxy and not proxy.startswith("http://"):
        raise ConfigurationError("HTTPS_PROXY must be an http:// address, or NO_PROXY must list the server.")
    tunnel = httpx.Proxy(f"http://{proxy.removeprefix('http://')}") if proxy else None
    return Route(url, headers, settings.timeout, httpx.create_ssl_context(), tunnel)


class Pool:
    """On http.client, which takes about a third of httpx's time for a request this small."""

    def __init__(self, route: Route) -> None:
        self._route = route
        self._prefix = route.url.raw_path.decode().rstrip("/")
        self._idle: deque[tuple[http.client.HTTPConnection, float]] = deque()

    def send(self, request: Request) -> Reply | Exception:
        connection, keep = self._take(), False
        try:
            connection.request(request.method, self._prefix + request.path, request.content, self._route.headers)
            response = connection.getresponse()
            reply = Reply(response.status, response.read())
            keep = not response.will_close and len(self._idle) < MAX_KEPT
        except (OSError, http.client.HTTPException) as error:
            return error
        finally:
            if keep:
                self._idle.append((connection, time.monotonic()))
            else:
                connection.close()
        return reply

    def close(self) -> None:
        idle, self._idle = self._idle, deque()
        for connection, _ in list(idle):
            connection.close()

    def _take(self) -> http.client.HTTPConnection:
        while True:
            try:
                connection, since = self._idle.pop()
            except IndexError:
                return self._new()
            with Selector() as selector:
                selector.register(connection.sock, selectors.EVENT_READ)
                # An idle connection has something to read only once the server has closed it.
                if time.monotonic() - since < IDLE_SECONDS and not selector.select(0):
                    return connection
            connection.close()

    def _new(self) -> http.client.HTTPConnection:
        url, _, timeout, tls, proxy = self._route
        if not tls:
            return http.client.HTTPConnection(url.host, url.port or 80, timeout=timeout)
        if not proxy:
            return http.client.HTTPSConnection(url.host, url.port or 443, timeout=timeout, context=tls)
        connection = http.client.HTTPSConnection(proxy.url.host, proxy.url.port or 80, timeout=timeout, context=tls)
        login = proxy.raw_auth and base64.b64encode(b":".join(proxy.raw_auth)).decode()
        connection.set_tunnel(url.host, url.port or 443, {"Proxy-Authorization": f"Basic {login}"} if login else None)
        return connection


class AsyncPool:
    def __init__(self, route: Route) -> None:
        self._route = route
        self._extensions = {"timeout": httpx.Timeout(route.timeout).as_dict()}
        self._transport = httpx.AsyncHTTPTransport(
            # Plain HTTP need not wait for the certificate store to load.
            verify=route.tls or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
            proxy=route.proxy,
            limits=httpx.Limits(max_connections=MAX_KEPT, keepalive_expiry=IDLE_SECONDS),
        )

    async def send(self, request: Request) -> Reply | Exception:
        url, headers = str(self._route.url) + request.path, self._route.headers
        built = httpx.Request(
            request.method, url, headers=headers, content=request.content, extensions=self._extensions
        )
        try:
            response = await self._transport.handle_async_request(built)
            return Reply(response.status_code, await response.aread())
        except (httpx.RequestError, OSError) as error:
            return error

    async def close(self) -> None:
        await self._transport.aclose()
