"""Joins the catalog to credentials and to the worker, which alone decrypts a key for a listing."""

import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any

from django.db.models import Q
from django.utils import timezone
from django.views.decorators.debug import sensitive_variables

from accounts.errors import LimitExceeded, Unavailable
from accounts.keyring import KeyringError
from catalog import fetching, selectors
from catalog.download import ALL_PAGES_SECONDS
from catalog.entries import Entry
from catalog.models import ModelList
from catalog.providers import Provider, provider_get
from catalog.sources import LISTING_TIME_TO_LIVE, PUBLIC, Freshness, Source, freshness, sources_for
from models_app import jobs
from models_app.models import Credential
from models_app.selectors import credential_get

PICKUP = timedelta(seconds=5)
NO_WORKER = "No background worker has picked up the catalog fetch. The Celery worker is stopped or busy."


def listing_of(credential: Credential) -> Source:
    identity = credential.provider_id, credential.account_id, credential.pk, credential.key_version
    return Source(*identity, usable=credential.is_active)


def entry_for(credential: Credential, model: str) -> Entry | None:
    """From the cache alone."""
    return selectors.entry_for(credential.provider, model, listing_of(credential))


def listing_forget(credential: Credential) -> None:
    fetching.listing_forget(account_id=credential.account_id, credential_id=credential.pk)


def catalog_search(
    account_id: int, provider_id: str, credential_id: str | None, *, wait: bool, **query: Any
) -> selectors.Page:
    """Has whatever is missing or expired fetched. Without `wait` it answers at once, with what is cached."""
    provider, listing = _target(account_id, provider_id, credential_id)
    page = selectors.search(provider, listing, **query)
    if not (outdated := [one.source for one in page.freshness.sources if one.state != "fresh"]):
        return page
    _wake(fetching.claim_due(outdated))
    if wait:
        with suppress(LimitExceeded), jobs.waiting_place():
            _wait_for(outdated)
    return selectors.search(provider, listing, **query)


def catalog_refresh(account_id: int, provider_id: str, credential_id: str | None) -> list[Source]:
    """Skips the cache and the backoff. Gives the sources to watch."""
    provider, listing = _target(account_id, provider_id, credential_id)
    _wake(fetching.claim_refresh(account_id=account_id, provider=provider, listing=listing))
    return sources_for(provider, listing)


def catalog_refresh_and_wait(account_id: int, provider_id: str, credential_id: str | None) -> selectors.Page:
    with jobs.waiting_place():
        if is_stalled(_wait_for(catalog_refresh(account_id, provider_id, credential_id))):
            raise Unavailable(NO_WORKER)
    return selectors.search(*_target(account_id, provider_id, credential_id), limit=1)


def is_stalled(state: Freshness) -> bool:
    """Whether a fetch has waited too long for a worker."""
    names = [one.source.name for one in state.sources if one.is_fetching]
    return ModelList.objects.filter(name__in=names, started_at=None, claimed_at__lt=timezone.now() - PICKUP).exists()


def catalog_keep_fresh() -> None:
    """On a schedule: the public list, and each listing that someone has looked at. A failing key is tried hourly."""
    hour_ago = timezone.now() - LISTING_TIME_TO_LIVE
    due = ModelList.objects.filter(Q(failed_at__lte=hour_ago) | Q(failed_at=None) & ~Q(fetched_at__gt=hour_ago))
    credentials = Credential.objects.filter(pk__in=due.values("credential_id"), status=Credential.Status.ACTIVE)
    for source in [PUBLIC, *map(listing_of, credentials)]:
        _wake(fetching.claim_due([source]))


@sensitive_variables()
def catalog_fetch(credential_id: str) -> None:
    """The worker's part. With no id it is the public list."""
    if not credential_id:
        fetching.fetch(PUBLIC)
    elif credential := Credential.objects.filter(pk=credential_id).first():
        source = listing_of(credential)
        with suppress(KeyringError):
            if source.usable:
                fetching.fetch(source, key=credential.unseal(), auth_mode=credential.auth_mode)
                return
        fetching.fail(source)


def _target(account_id: int, provider_id: str, credential_id: str | None) -> tuple[Provider, Source | None]:
    return provider_get(provider_id), listing_of(credential_get(account_id, credential_id)) if credential_id else None


def _wake(claimed: Sequence[Source]) -> None:
    for source in claimed:
        jobs.wake("fetch_catalog", source.credential_id)


def _wait_for(sources: Sequence[Source]) -> Freshness:
    deadline = time.monotonic() + PICKUP.total_seconds() + ALL_PAGES_SECONDS
    jobs.wait_until(
        lambda: not (state := freshness(sources)).is_fetching or is_stalled(state) or time.monotonic() > deadline
    )
    return freshness(sources)
