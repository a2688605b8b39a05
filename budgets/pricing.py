"""Prices a record: by the account's profile for its model, else by the cached catalog. Both are kept in memory."""

import asyncio
import time
from collections.abc import Callable
from functools import lru_cache
from typing import Generic, NamedTuple, TypeVar

from msgspec.structs import replace

from budgets.ledger.background import in_thread
from budgets.rules.book import Caller
from budgets.rules.rows import TOKEN_KINDS
from budgets.rules.totals import Report
from catalog.prices import Rates, Tokens, cost, resolve
from catalog.selectors import WRAPPED_PROVIDERS, CachedPrices, ListPrice
from models_app.models import Profile
from models_app.selectors import profile_list
from models_app.static_profiles import static_profiles

T = TypeVar("T")

MAX_ACCOUNTS = 10_000
MAX_CATALOG_NAMES = 1024
CATALOG_RECHECK_SECONDS = 3


class ProfilePrice(NamedTuple):
    provider_id: str | None
    rates: Rates
    revision_id: str


class Latest(Generic[T]):
    """The newest value that `load` has given. Callers who need a newer one at once share one load."""

    def __init__(self, load: Callable[[], T]) -> None:
        self._load = load
        self._version = -1
        self._loading: asyncio.Future[T] | None = None

    async def at_least(self, version: int) -> T:
        loading = self._loading
        if loading is None or version > self._version or (loading.done() and loading.exception()):
            self._version = max(version, self._version)
            loading = self._loading = asyncio.create_task(in_thread(self._load))
        return loading.result() if loading.done() else await asyncio.shield(loading)


def _model_key(model: str) -> str:
    return model.lower().removeprefix("models/")


def _profile_prices(account_id: int) -> dict[str, list[ProfilePrice]]:
    """A disabled profile prices nothing: it may be an agent's proposal that nobody has approved."""
    prices: dict[str, list[ProfilePrice]] = {}
    static = static_profiles(account_id)
    for profile in profile_list(account_id):
        static.pop(profile.slug, None)
        if profile.status == Profile.Status.ACTIVE:
            revision = profile.revision
            price = ProfilePrice(revision.provider_id, revision.rates, revision.pk)
            prices.setdefault(_model_key(revision.model), []).append(price)
    for entry in static.values():
        price = ProfilePrice(None, resolve(entry.pricing.to_pricing(), None, entry.api_mode), entry.revision_id)
        prices.setdefault(_model_key(entry.model), []).append(price)
    return prices


@lru_cache(maxsize=MAX_ACCOUNTS)
def _profiles_of(account_id: int) -> Latest[dict[str, list[ProfilePrice]]]:
    return Latest(lambda: _profile_prices(account_id))


def _catalog_lookup() -> Callable[[str, str, str], ListPrice | None]:
    return lru_cache(maxsize=MAX_CATALOG_NAMES)(CachedPrices().list_price)


_catalog = Latest(_catalog_lookup)


async def priced(report: Report, caller: Caller, *, requested_model: str) -> Report:
    """Raises Unavailable when prices must be read and the database is down.

    Profiles are no older than the caller's generation, and the ledger refuses a caller whose generation has passed.
    """
    if report.unpriced_reason:
        return report
    tokens = Tokens(**{kind: getattr(report, kind) for kind in TOKEN_KINDS})

    assert caller.generation is not None
    profiles = await _profiles_of(caller.account_id).at_least(caller.generation)
    if found := profiles.get(_model_key(report.model)) or profiles.get(_model_key(requested_model)):
        vendor = WRAPPED_PROVIDERS.get(report.provider)
        own = [price for price in found if vendor and price.provider_id == vendor.id]
        # A record does not say which of several profiles it means, so it pays the dearest.
        micros, revision_id = max((cost(price.rates, tokens), price.revision_id) for price in own or found)
        return replace(report, list_price=micros, price_version=revision_id)

    list_price = await _catalog.at_least(int(time.monotonic() // CATALOG_RECHECK_SECONDS))
    if listed := list_price(report.provider, report.model, requested_model):
        return replace(report, list_price=max(cost(listed.rates, tokens), 1), price_version=listed.version)
    if report.provider in WRAPPED_PROVIDERS:
        return replace(report, unpriced_reason="no profile names this model, and the catalog has no price for it")
    return replace(report, unpriced_reason="no profile names this model, and its provider has no list prices")
