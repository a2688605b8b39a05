"""When a source is fetched, and by whom. It is all decided in the database, so processes share one fetch.

A request or the schedule calls `claim_due` or `claim_refresh`, and wakes a worker for each source that it is given.
The worker calls `fetch`. A lost message is sent again once its claim runs out, and a repeated one does nothing.
"""

import hashlib
import math
import time
from collections.abc import Sequence
from datetime import datetime, timedelta

import msgspec
from django.db import transaction
from django.db.models import Q
from django.dispatch import Signal
from django.utils import timezone

from accounts.errors import LimitExceeded
from catalog import download
from catalog.models import ForcedRefresh, ModelList
from catalog.parsing import FORMAT
from catalog.providers import BEARER, Provider
from catalog.sources import CLAIM_LASTS, Freshness, Source, freshness, sources_for

BACKOFF = timedelta(seconds=60)
REFRESH_WINDOW = timedelta(seconds=30)
POLL_SECONDS = 0.05

# Both are sent inside the transaction that stores the outcome; the second with `source`.
public_list_changed = Signal()
key_rejected = Signal()


def claim_due(sources: Sequence[Source]) -> list[Source]:
    """Claims those that are missing, expired or failed, unless they are backing off or someone else has."""
    now = timezone.now()
    waiting = [one.source for one in freshness(sources).sources if one.state != "fresh" and not one.is_fetching]
    return [source for source in waiting if _claim(source, _is_due(source, now), now)]


def claim_refresh(*, account_id: int, provider: Provider, listing: Source | None = None) -> list[Source]:
    """Claims a provider's sources whatever their age or backoff. Raises LimitExceeded with the seconds to wait."""
    sources, now = sources_for(provider, listing), timezone.now()
    if wait := _take_turn(f"{account_id}/{provider.id}/{listing.credential_id if listing else ''}", now):
        unit = "second" if wait == 1 else "seconds"
        raise LimitExceeded(f"This catalog was just refreshed. Try again in {wait} {unit}.")
    # Every account shares the public list, so it has a limit of its own.
    forced = [source for source in sources if not (source.is_public and _take_turn(source.name, now))]
    return [source for source in forced if _claim(source, Q(), now)]


def fetch(source: Source, *, key: str = "", auth_mode: str = BEARER) -> None:
    """Downloads a claimed source and stores the outcome. Never call it inside a transaction."""
    started = timezone.now()
    claimed = source.row().filter(_ran_out("started_at", started), claimed_at__isnull=False)
    if not source.usable or not claimed.update(started_at=started):
        return
    try:
        models = download.public_list() if source.is_public else download.listing(source.provider, key, auth_mode)
    except download.DownloadError as error:
        fail(source, error.category, started=started)
        return
    content = msgspec.json.encode(models)
    digest = hashlib.sha256(content).hexdigest()
    with transaction.atomic():
        is_news = source.is_public and not source.row().filter(digest=digest).exists()
        # An update, so that a listing forgotten meanwhile stays gone and a worker taken for lost changes nothing.
        ours = source.row().filter(started_at=started)
        stored = ours.update(
            content=content,
            format=FORMAT,
            digest=digest,
            model_count=len(models),
            fetched_at=timezone.now(),
            error="",
            failed_at=None,
            claimed_at=None,
            started_at=None,
        )
        if stored and is_news:
            public_list_changed.send(ModelList)


@transaction.atomic
def fail(source: Source, error: str = "credential_unavailable", *, started: datetime | None = None) -> None:
    """Ends a claim without a new copy. A worker that cannot get the key calls this instead of `fetch`."""
    ours = source.row().filter(started_at=started)
    if error == "authentication":
        key_rejected.send(ModelList, source=source)
    ours.update(error=error, failed_at=timezone.now(), claimed_at=None, started_at=None)


def wait_for(sources: Sequence[Source], *, seconds: float) -> Freshness:
    """Waits until none of them is being fetched, or the time is up."""
    deadline = time.monotonic() + seconds
    while (found := freshness(sources)).is_fetching and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
    return found


def listing_forget(*, account_id: int, credential_id: str) -> None:
    """For a credential that is deleted, or whose key is replaced."""
    ModelList.objects.filter(account_id=account_id, credential_id=credential_id).delete()


def _is_due(source: Source, now: datetime) -> Q:
    expired = ~Q(format=FORMAT) | Q(fetched_at__lte=now - source.time_to_live)
    return Q(failed_at__lte=now - BACKOFF) | (Q(failed_at=None) & expired)


def _ran_out(field: str, now: datetime) -> Q:
    return Q(**{field: None}) | Q(**{f"{field}__lte": now - CLAIM_LASTS})


def _claim(source: Source, condition: Q, now: datetime) -> bool:
    if not source.usable:
        return False
    identity = {"provider": source.provider_id, "account_id": source.account_id, "credential_id": source.credential_id}
    ModelList.objects.only("pk").get_or_create(name=source.name, defaults=identity)
    free = source.row().filter(condition, _ran_out("claimed_at", now), _ran_out("started_at", now))
    # Looks first: while a source backs off, every keystroke of a search comes here, and a write takes SQLite's lock.
    return free.exists() and bool(free.update(claimed_at=now, started_at=None))


@transaction.atomic
def _take_turn(scope: str, now: datetime) -> int:
    """0 if the refresh may go ahead, which uses up the window; else the seconds until one may."""
    ForcedRefresh.objects.filter(at__lte=now - REFRESH_WINDOW).delete()
    last, is_first = ForcedRefresh.objects.get_or_create(scope=scope, defaults={"at": now})
    return 0 if is_first else max(1, math.ceil((last.at + REFRESH_WINDOW - now).total_seconds()))
