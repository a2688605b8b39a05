"""Recognises bearer tokens and remembers them. The ledger tells when what is remembered has gone stale."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from django.utils import timezone

from accounts import clock, keys
from accounts.errors import LimitExceeded, Problem, Unauthorized, Unavailable
from accounts.models import ApiKey
from budgets.ledger import background
from budgets.ledger.batch import Stale, bring_up_to_date
from budgets.policies import window_limits
from budgets.rules.book import Caller

T = TypeVar("T")

MAX_REMEMBERED = 20_000
NOTE_USE_SECONDS = 30
MAX_STALE_TRIES = 50
UNKNOWN_KEYS_PER_MINUTE = 30


@dataclass
class Identity:
    key: ApiKey
    caller: Caller
    # What a higher package attaches to a token of its own.
    lease: Any = None
    use_noted_at: float = -NOTE_USE_SECONDS


def key_identity(key: ApiKey, lease_run_id: int | None = None) -> Identity:
    """`key` must have been read in one query with its account, so that the generation is no newer than it."""
    is_admin = key.scope == ApiKey.Scope.ADMIN and not lease_run_id
    caller = Caller(
        account_id=key.account_id,
        generation=key.account.generation,
        key_id=key.pk,
        is_admin=is_admin,
        customer_id=key.customer_id,
        window_limits=window_limits(key.account_id, key=key, is_admin=is_admin),
        warn_percents={
            (scope, subject, period): percent
            for scope, subject, period, percent in key.account.policies.values_list(
                "scope", "subject", "period", "warn_percent"
            )
        },
        is_paused=key.account.paused_at is not None,
        lease_run_id=lease_run_id,
    )
    return Identity(key, caller)


def _recognise_key(digest: str) -> Identity | None:
    key = ApiKey.objects.select_related("account").filter(digest=digest).first()
    return key_identity(key) if key else None


# By a token's first four characters. The gateway adds leases.
RECOGNISERS: dict[str, Callable[[str], Identity | None]] = {"agb_": _recognise_key}

_remembered: dict[str, asyncio.Future[Identity | None]] = {}
_unknown_by_address: dict[int, Counter[str]] = {}


async def as_caller(token: str, address: str, work: Callable[[Identity], Awaitable[T]]) -> T:
    """Runs `work` for the token's owner, and again if it turns out to have used an old configuration."""
    digest = keys.digest(token)
    for _ in range(MAX_STALE_TRIES):
        lookup = _remembered.get(digest) or _look_up(token, digest)
        identity = lookup.result() if lookup.done() else await asyncio.shield(lookup)
        if identity is None:
            raise _unknown(address)
        try:
            return await _work_as(identity, work)
        except Stale:
            if _remembered.get(digest) is lookup:
                del _remembered[digest]
    raise Unavailable("The account's configuration keeps changing. Try again.")


async def _work_as(identity: Identity, work: Callable[[Identity], Awaitable[T]]) -> T:
    key = identity.key
    try:
        if key.revoked_at or key.expires_at:
            keys.key_require_active(key, timezone.now())
        if time.monotonic() - identity.use_noted_at > NOTE_USE_SECONDS:
            identity.use_noted_at = time.monotonic()
            background.start(_note_use(key))
        return await work(identity)
    except Problem as problem:
        # It may have been refused from memory, before the ledger could say that memory is out of date.
        if problem.status < 500:
            await background.in_thread(bring_up_to_date, key.account_id, identity.caller.generation)
        raise


def _look_up(token: str, digest: str) -> asyncio.Future[Identity | None]:
    """One query serves all the calls that arrive with a new token at once."""
    recognise = RECOGNISERS.get(token[:4], _recognise_key)
    if len(_remembered) >= MAX_REMEMBERED:
        del _remembered[next(iter(_remembered))]

    async def look_up() -> Identity | None:
        identity = None
        try:
            identity = await background.in_thread(recognise, digest)
        finally:
            if identity is None:
                _remembered.pop(digest, None)
        return identity

    lookup = _remembered[digest] = asyncio.create_task(look_up())
    return lookup


async def _note_use(key: ApiKey) -> None:
    with suppress(Unavailable):
        await background.in_thread(keys.key_note_use, key)


def _unknown(address: str) -> Problem:
    """Only unknown keys are limited, so a neighbour's bad key never stops an agent with a good one."""
    minute = clock.now_ms() // 60_000
    if minute not in _unknown_by_address:
        _unknown_by_address.clear()
    seen = _unknown_by_address.setdefault(minute, Counter())
    seen[address] += 1
    if seen[address] > UNKNOWN_KEYS_PER_MINUTE:
        reset_at = clock.iso((minute + 1) * 60_000)
        return LimitExceeded(
            "Too many unknown API keys from this address.", code="rate_limit_exceeded", reset_at=reset_at
        )
    return Unauthorized("This API key is unknown. Make one in the dashboard, and send it as Authorization: Bearer.")
