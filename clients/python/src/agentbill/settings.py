"""Where the server is, and whether it is safe to send the key there."""

import ipaddress
import os
import re
from dataclasses import dataclass, field

import httpx

from agentbill.errors import ConfigurationError

LOCAL_SERVER = "http://127.0.0.1:8000"


@dataclass(frozen=True)
class Settings:
    api_key: str = field(repr=False)
    base_url: str
    ceiling: int | None
    timeout: float
    retries: int


def checked_key(given: str | None) -> str:
    key = (os.environ.get("AGENTBILL_API_KEY", "") if given is None else given).strip()
    if not key:
        raise ConfigurationError("There is no API key. Make one in the dashboard and put it in AGENTBILL_API_KEY.")
    if not re.fullmatch(r"[!-~]+", key):
        raise ConfigurationError("The API key has a space or an unusual character in it. Copy it again.")
    return key


def checked_url(given: str | None, allow_http: bool) -> str:
    text = (given or os.environ.get("AGENTBILL_BASE_URL") or LOCAL_SERVER).strip()
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or url.userinfo or url.query or url.fragment:
        raise ConfigurationError(f"The server's address must look like https://agentbill.example or {LOCAL_SERVER}.")
    allow_http = allow_http or os.environ.get("AGENTBILL_ALLOW_HTTP") == "1"
    if url.scheme == "http" and not _is_loopback(url.host) and not allow_http:
        raise ConfigurationError(
            f"The key would travel to {url.host} unencrypted. Use https, or set AGENTBILL_ALLOW_HTTP=1 "
            "on a network that you trust."
        )
    return str(url).rstrip("/")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
