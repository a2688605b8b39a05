"""Reads a model list from the network. Nothing here touches the database."""

from decimal import Decimal
from typing import Any
from urllib.parse import urlencode

import msgspec

from catalog import outbound
from catalog.outbound import Deadline, OutboundError
from catalog.parsing import Json, Model, listed_models, public_models
from catalog.providers import OPENROUTER, Provider

REQUEST_SECONDS = 15
ALL_PAGES_SECONDS = 25
MAX_PUBLIC_BYTES = 16 * 2**20
MAX_PAGE_BYTES = 4 * 2**20
MAX_PAGES = 5
MAX_MODELS = 20_000

# Decimal, because a float would change a price that is written as a number.
DECODER = msgspec.json.Decoder(Json, float_hook=Decimal)


class DownloadError(Exception):
    """It has a category and nothing else, since a provider's error text can quote the key."""

    def __init__(self, category: str) -> None:
        super().__init__(category)
        self.category = category


def public_list() -> list[Model]:
    page = _page(OPENROUTER, {}, {}, Deadline.after(REQUEST_SECONDS), MAX_PUBLIC_BYTES)
    # OpenRouter always has models, so an empty list is a fault that must not replace the last good copy.
    if not (models := public_models(_bounded(page["data"]))):
        raise DownloadError("invalid_response")
    return models


def listing(provider: Provider, key: str, auth_mode: str) -> list[Model]:
    deadline, is_paged = Deadline.after(ALL_PAGES_SECONDS), provider.models_auth == "anthropic"
    query = {"limit": "1000"} if is_paged else {}
    entries: list[Any] = []
    for _ in range(MAX_PAGES):
        headers = provider.listing_headers(key, auth_mode)
        page = _page(provider, query, headers, deadline.within(REQUEST_SECONDS), MAX_PAGE_BYTES)
        entries += page["data"]
        if not (is_paged and page.get("has_more") is True):
            break
        last_id = page.get("last_id")
        if not (isinstance(last_id, str) and 0 < len(last_id) <= 1000):
            raise DownloadError("invalid_response")
        query["after_id"] = last_id
    return listed_models(provider, _bounded(entries))


def _page(provider: Provider, query: dict[str, str], headers: dict[str, str], deadline: Deadline, limit: int) -> Json:
    url = f"{provider.models_url}?{urlencode(query)}".removesuffix("?")
    try:
        with outbound.stream(provider, url, headers=headers, deadline=deadline, max_bytes=limit) as reply:
            if reply.status in provider.bad_key_statuses and headers:
                raise DownloadError("authentication")
            if reply.status != 200:
                raise DownloadError("rate_limited" if reply.status == 429 else "upstream_error")
            page: Json = DECODER.decode(reply.read())
    except OutboundError as error:
        raise DownloadError(error.category) from None
    except (ValueError, ArithmeticError, RecursionError):
        raise DownloadError("invalid_response") from None
    if not isinstance(page.get("data"), list):
        raise DownloadError("invalid_response")
    return page


def _bounded(entries: list[Any]) -> list[Any]:
    if len(entries) > MAX_MODELS:
        raise DownloadError("invalid_response")
    return entries
