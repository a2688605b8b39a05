"""Reads settings from the environment and the data folder, and refuses bad values by name."""

import base64
import json
import os
import re
import secrets
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ
import platformdirs
from django.core.exceptions import ImproperlyConfigured


def text(name: str) -> str:
    return os.environ.get(name, "").strip()


def whole_number(name: str, *, default: int, lowest: int = 1, highest: int) -> int:
    if not (value := text(name)):
        return default
    if not (value.isdecimal() and len(value) < 19 and lowest <= int(value) <= highest):
        raise ImproperlyConfigured(f"{name} must be a whole number from {lowest} to {highest}, not {value!r}.")
    return int(value)


def origin(name: str, value: str) -> str:
    """`value` as a browser sends it in Origin: lower case, no path, no default port."""
    problem = ImproperlyConfigured(f"{name} needs an origin such as https://host.example.com, not {value!r}.")
    try:
        url = urlsplit(value.strip().lower())
        default_port = url.port == {"http": 80, "https": 443}[url.scheme]
    except (KeyError, ValueError):
        raise problem from None
    if not url.hostname or url.path.strip("/") or url.query or url.fragment or "@" in url.netloc:
        raise problem
    return f"{url.scheme}://{url.netloc.rpartition(':')[0] if default_port else url.netloc}"


def items(name: str) -> list[str]:
    return [item.strip() for item in text(name).split(",") if item.strip()]


def named_origins(name: str) -> dict[str, str]:
    pairs = [item.partition("=") for item in items(name)]
    return {key.strip(): origin(name, value) for key, _, value in pairs}


def data_folder() -> Path:
    folder = Path(text("AGENTBILL_HOME") or platformdirs.user_data_dir("agentbill")).expanduser().resolve()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # A folder made beforehand, such as a volume, is about to hold secrets.
        if not any(folder.iterdir()):
            folder.chmod(0o700)
    except OSError as error:
        raise ImproperlyConfigured(f"AGENTBILL_HOME: cannot use {folder}: {error.strerror}.") from None
    return folder


def secret_file(path: Path, generate: Callable[[], str]) -> Path:
    """Creates the file unless it exists. Processes that start together end up with one secret."""
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
            draft.write(generate())
            draft.flush()
            os.fsync(draft.fileno())
            try:
                os.link(draft.name, path)
            except FileExistsError:
                return path
    return path


def new_keyring() -> str:
    key = base64.b64encode(secrets.token_bytes(32)).decode()
    return json.dumps({"activeVersion": 1, "keys": [{"version": 1, "key": key}]})


def database(home: Path) -> dict[str, Any]:
    url = text("DATABASE_URL")
    if url and urlsplit(url).scheme not in ("postgres", "postgresql", "sqlite"):
        raise ImproperlyConfigured("DATABASE_URL must start with postgresql:// or sqlite://.")
    config: dict[str, Any] = environ.Env.db_url_config(url) if url else {"NAME": str(home / "agentbill.sqlite3")}
    if url.startswith("postgres"):
        config["OPTIONS"] = {"connect_timeout": 3, **config.get("OPTIONS", {})}
    else:
        config["ENGINE"] = "agentbill_site.sqlite"
        config["OPTIONS"] = {
            "transaction_mode": "IMMEDIATE",
            "timeout": 3,
            "cached_statements": 512,
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; "
            "PRAGMA cache_size=-16000; PRAGMA wal_autocheckpoint=4000",
        }
    # Every connection belongs to a thread of a fixed pool, so they can all stay open.
    return {**config, "CONN_MAX_AGE": None, "CONN_HEALTH_CHECKS": True}


def email() -> dict[str, Any]:
    """Django's EMAIL_ settings."""
    if not (url := text("EMAIL_URL")):
        return {}
    ports = {"smtp": 25, "smtp+tls": 587, "smtp+ssl": 465}
    try:
        parts = urlsplit(url)
        port = parts.port or ports[parts.scheme]
        if parts.hostname and parts.scheme in ports:
            return {**environ.Env.email_url_config(url), "EMAIL_PORT": port}
    except (KeyError, ValueError):
        pass
    raise ImproperlyConfigured("EMAIL_URL must look like smtp+tls://user:password@host:587, or use smtp+ssl or smtp.")


def oidc_client() -> dict[str, Any] | None:
    """The issuer and our client there, in allauth's form."""
    names = [f"AGENTBILL_OIDC_{name}" for name in ("ISSUER", "CLIENT_ID", "CLIENT_SECRET")]
    issuer, client_id, secret = values = [text(name) for name in names]
    if not any(values):
        return None
    if not all(values):
        raise ImproperlyConfigured(f"OIDC sign-in needs all of {', '.join(names)}.")
    # The ID token is trusted because it comes straight from the issuer, over TLS.
    if not re.match(r"https://.|http://(127\.0\.0\.1|localhost)(:\d+)?(/|$)", issuer):
        raise ImproperlyConfigured(f"AGENTBILL_OIDC_ISSUER must start with https://, not {issuer!r}.")
    return {
        "provider_id": "sso",
        "name": text("AGENTBILL_OIDC_NAME") or "single sign-on",
        "client_id": client_id,
        "secret": secret,
        "settings": {"server_url": issuer.rstrip("/")},
    }
