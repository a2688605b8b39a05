"""Where this server may send a request, and a bounded way to send one.

`check_custom_url` judges a URL when it is saved, `destination` each time it is used, and `allowed_addresses` judges
what its name resolves to. `request` and `stream` apply the last two; any other HTTP client must call both itself.
"""

import re
import socket
import ssl
import threading
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Any, Literal

import httpx
from django.conf import settings

from accounts.errors import InvalidInput
from catalog.providers import Provider

Resolver = Callable[[str, int], list[str]]
Category = Literal["timeout", "network", "forbidden_host", "invalid_response"]

MAX_URL_LENGTH = 1024
PRIVATE_ENDINGS = {"localhost", "local", "internal", "home", "lan", "corp", "test", "invalid", "example", "arpa"}
# The last label starts with a letter, since resolvers read 127.1 and 0x7f.1 as addresses.
PUBLIC_NAME = re.compile(r"(?:[a-z0-9_-]{1,63}\.)+(?P<ending>[a-z][a-z0-9-]{0,62})\.?")
GLOBAL_UNICAST = ip_network("2000::/3")
# `is_global` passes these on some or all Python versions: protocol assignments, 6to4, Azure's host, documentation.
ALSO_PRIVATE = [
    ip_network(network) for network in ("192.0.0.0/24", "192.88.99.0/24", "2002::/16", "168.63.129.16/32", "3fff::/20")
]


class OutboundError(Exception):
    """No usable answer came. The message holds nothing from the request's headers or the answer, so it may be shown."""

    def __init__(self, category: Category, message: str) -> None:
        super().__init__(message)
        self.category = category


def check_custom_url(typed: str, *, field: str = "customUpstreamUrl") -> str:
    """The URL to store for a Custom provider. Raises InvalidInput."""
    text = typed.strip()
    if problem := _spelling_problem(text) or _origin_problem(text):
        raise InvalidInput(problem, field=field)
    url = httpx.URL(text)
    if url.path.endswith("/"):
        message = "The URL must name the whole request path, such as /v1/chat/completions, with no final slash."
        raise InvalidInput(message, field=field)
    stored = _origin(url) + url.raw_path.decode()
    # Percent-encoding can make it longer than it was typed.
    if problem := _spelling_problem(stored):
        raise InvalidInput(problem, field=field)
    return stored


def check_webhook_url(typed: str) -> str:
    """The URL to store for a receiver of alerts, which may have a query. Raises InvalidInput, which never quotes it."""
    text = typed.strip()
    before_query, _, query = text.partition("?")
    if not re.match("https?://.", text, re.IGNORECASE):
        raise InvalidInput("Enter the whole URL, starting with https://.", field="url")
    if len(text) > MAX_URL_LENGTH or "#" in text or not re.fullmatch("[!-~]*", query):
        message = f"The URL can be at most {MAX_URL_LENGTH:,} characters, with no spaces or fragment."
        raise InvalidInput(message, field="url")
    if problem := _spelling_problem(before_query) or _origin_problem(text):
        raise InvalidInput(problem, field="url")
    url = httpx.URL(text)
    return _origin(url) + url.raw_path.decode()


def destination(provider: Provider | None, url: str) -> str:
    """Where a request for a stored URL goes. A registry provider's key goes to that provider and nowhere else."""
    if provider and provider.origin:
        if not provider.serves(url):
            raise OutboundError("forbidden_host", f"A key for {provider.display_name} only goes to {provider.origin}.")
        url = provider.url_in_use(url)
    if problem := _origin_problem(url):
        raise OutboundError("forbidden_host", problem)
    return url


def allowed_addresses(host: str, port: int, resolved: Iterable[str]) -> list[str]:
    """Those of a name's addresses that may be connected to. Connect to these, never to the name again."""
    exempt = any(_host_and_port(httpx.URL(origin)) == (host.lower(), port) for origin in _exempt_origins())
    if allowed := [address for address in resolved if exempt or is_public(ip_address(address))]:
        return allowed
    raise OutboundError("forbidden_host", f"{host} resolves to a private address.")


def is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv6Address):
        if address.ipv4_mapped:
            return is_public(address.ipv4_mapped)
        if address not in GLOBAL_UNICAST:
            return False
    return address.is_global and not address.is_multicast and not any(address in network for network in ALSO_PRIVATE)


def _spelling_problem(text: str) -> str | None:
    if len(text) > MAX_URL_LENGTH:
        return f"The URL can be at most {MAX_URL_LENGTH:,} characters."
    if "?" in text or "#" in text:
        return "The URL cannot have a query string or a fragment: only its path is sent."
    if not text.isprintable() or re.search(r"[ \\]|%(2e|2f|5c)", text, re.IGNORECASE):
        return "The URL cannot contain spaces, control characters, backslashes, or an encoded dot or slash."
    if re.match(r"[^/]*//[^/]*@", text):
        return "The URL cannot contain a user name or password."
    return None


def _origin_problem(text: str) -> str | None:
    try:
        url = httpx.URL(text)
    except (httpx.InvalidURL, ValueError):
        return "Enter a URL such as https://llm.example.com/v1/chat/completions."
    if _origin(url) in _exempt_origins():
        return None
    host, port = _host_and_port(url)
    hint = "Whoever runs this server can allow another origin with AGENTBILL_PRIVATE_UPSTREAMS."
    if url.scheme != "https" or port != 443 or not host:
        return f"The URL must start with https:// and use port 443. {hint}"
    return None if _is_public_host(host) else f"{host} is not a public host. {hint}"


def _is_public_host(host: str) -> bool:
    try:
        return is_public(ip_address(host))
    except ValueError:
        name = PUBLIC_NAME.fullmatch(host)
        return name is not None and name["ending"] not in PRIVATE_ENDINGS


def _exempt_origins() -> list[str]:
    return [*settings.PRIVATE_UPSTREAMS, *settings.PROVIDER_ORIGINS.values()]


def _origin(url: httpx.URL) -> str:
    # Built anew, which drops a default port that httpx keeps when the scheme was typed in capitals.
    return f"{url.scheme}://{url.copy_with(port=url.port).netloc.decode().lower()}"


def _host_and_port(url: httpx.URL) -> tuple[str, int]:
    default = 443 if url.scheme == "https" else 80
    return url.raw_host.decode().lower(), default if url.port is None else url.port


@dataclass(frozen=True)
class Deadline:
    """A moment on the monotonic clock, which several requests can share."""

    at: float

    @classmethod
    def after(cls, seconds: float) -> "Deadline":
        return cls(time.monotonic() + seconds)

    def within(self, seconds: float) -> "Deadline":
        return Deadline(min(self.at, time.monotonic() + seconds))

    def seconds_left(self) -> float:
        """Raises OutboundError when none are."""
        if (left := self.at - time.monotonic()) <= 0:
            raise _timed_out()
        return left


def _timed_out() -> OutboundError:
    return OutboundError("timeout", "No complete answer came in time.")


@dataclass(frozen=True)
class Reply:
    status: int
    headers: httpx.Headers
    body: bytes


@dataclass(frozen=True)
class StreamedReply:
    status: int
    headers: httpx.Headers
    chunks: Iterator[bytes]

    def read(self) -> bytes:
        return b"".join(self.chunks)


def system_resolver(host: str, port: int) -> list[str]:
    return [str(found[4][0]) for found in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]


@cache
def tls_context() -> ssl.SSLContext:
    """Trusts certifi's authorities, or those in SSL_CERT_FILE or SSL_CERT_DIR."""
    context = httpx.create_ssl_context()
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    return context


def request(
    provider: Provider | None,
    url: str,
    *,
    deadline: Deadline,
    max_bytes: int,
    headers: Mapping[str, str] | None = None,
    json: Any = None,
    resolver: Resolver = system_resolver,
) -> Reply:
    """As `stream`, with the whole body read."""
    with stream(
        provider, url, deadline=deadline, max_bytes=max_bytes, headers=headers, json=json, resolver=resolver
    ) as reply:
        return Reply(reply.status, reply.headers, reply.read())


@contextmanager
def stream(
    provider: Provider | None,
    url: str,
    *,
    deadline: Deadline,
    max_bytes: int,
    headers: Mapping[str, str] | None = None,
    json: Any = None,
    content: bytes | None = None,
    resolver: Resolver = system_resolver,
) -> Iterator[StreamedReply]:
    """A GET, or with `json` or `content` a POST. Any status is an answer, a redirect too. Raises OutboundError."""
    target = httpx.URL(destination(provider, url))
    host, port = _host_and_port(target)
    with ExitStack() as cleanup:
        with _categorised(deadline):
            addresses = allowed_addresses(host, port, _resolve(resolver, host, port, deadline))
            # The transport alone, without httpx's client: it follows no redirect and reads no proxy setting.
            transport = cleanup.enter_context(httpx.HTTPTransport(verify=tls_context()))
            message = httpx.Request(
                "GET" if json is None and content is None else "POST",
                target,
                headers={"user-agent": "AgentBill", "accept-encoding": "gzip", **(headers or {})},
                json=json,
                content=content,
                extensions={"sni_hostname": host.rstrip("."), "trace": _cut_off_at(deadline, cleanup)},
            )
            response = _send(transport, message, addresses, deadline)
            cleanup.callback(response.close)
        yield StreamedReply(response.status_code, response.headers, _chunks(response, max_bytes, deadline))


def _resolve(resolver: Resolver, host: str, port: int, deadline: Deadline) -> list[str]:
    # getaddrinfo has no timeout, so it runs in a thread that can be left behind.
    found: Future[list[str]] = Future()

    def look_up() -> None:
        try:
            found.set_result(resolver(host, port))
        except OSError:
            found.set_exception(OutboundError("network", f"The name {host} could not be resolved."))

    seconds = deadline.seconds_left()
    threading.Thread(target=look_up, daemon=True).start()
    return found.result(seconds)


def _send(
    transport: httpx.HTTPTransport, message: httpx.Request, addresses: list[str], deadline: Deadline
) -> httpx.Response:
    """The Host header and the certificate check keep the name; only the socket sees the address."""

    def send_to(address: str) -> httpx.Response:
        message.url = message.url.copy_with(host=address)
        message.extensions["timeout"] = httpx.Timeout(deadline.seconds_left()).as_dict()
        return transport.handle_request(message)

    for address in addresses[:-1]:
        with suppress(httpx.ConnectError):
            return send_to(address)
    return send_to(addresses[-1])


def _cut_off_at(deadline: Deadline, cleanup: ExitStack) -> Callable[[str, dict[str, Any]], None]:
    """httpx times each read by itself, so a server that drips bytes would never time out. This shuts its socket."""

    def shut(connection: socket.socket) -> None:
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)

    def trace(event: str, info: dict[str, Any]) -> None:
        if event == "connection.connect_tcp.complete":
            # A duplicate, because TLS takes over the original.
            connection = cleanup.enter_context(info["return_value"].get_extra_info("socket").dup())
            timer = threading.Timer(deadline.at - time.monotonic(), shut, [connection])
            timer.daemon = True
            timer.start()
            cleanup.callback(timer.cancel)

    return trace


def _chunks(response: httpx.Response, max_bytes: int, deadline: Deadline) -> Iterator[bytes]:
    encoding = response.headers.get("content-encoding", "identity").lower()
    if encoding not in ("identity", "gzip"):
        raise OutboundError("invalid_response", "The answer is compressed in a way that was not asked for.")
    # httpx would inflate each chunk whole, however large it grows.
    inflater = zlib.decompressobj(wbits=31) if encoding == "gzip" else None
    received = size = 0
    with _categorised(deadline):
        for raw in response.iter_raw():
            chunk = inflater.decompress(raw, max_bytes - size + 1) if inflater else raw
            received, size = received + len(raw), size + len(chunk)
            if max(received, size) > max_bytes:
                raise OutboundError("invalid_response", f"The answer is larger than {max_bytes:,} bytes.")
            yield chunk
    # A body that ends when the connection does looks complete after being cut off.
    deadline.seconds_left()


@contextmanager
def _categorised(deadline: Deadline) -> Iterator[None]:
    # Always `from None`: a library's message can quote a header, and so a key.
    try:
        yield
    except (TimeoutError, httpx.TimeoutException):
        raise _timed_out() from None
    except zlib.error:
        raise OutboundError("invalid_response", "The answer is not valid gzip.") from None
    except (httpx.LocalProtocolError, UnicodeEncodeError):
        raise OutboundError("network", "The key has a character that a header cannot carry.") from None
    except httpx.TransportError as error:
        if time.monotonic() >= deadline.at:
            raise _timed_out() from None
        raise OutboundError("network", _network_problem(error)) from None


def _network_problem(error: httpx.TransportError) -> str:
    if not isinstance(error, httpx.ConnectError):
        return "The connection ended before the answer was complete."
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return "The server's TLS certificate could not be verified."
    return "Could not connect to the server."
