"""What each web process does twice a second: watch its calls, beat its heart, and account for processes that died."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from accounts.clock import now_ms
from accounts.errors import Problem, Unauthorized, Unavailable
from accounts.models import Account, ApiKey
from budgets.ledger import background
from budgets.ledger.background import in_thread
from budgets.ledger.batch import apply_batch
from budgets.ledger.writer import writer
from budgets.models import Call, Run
from budgets.rules.book import Caller
from budgets.rules.rows import RELEASED, UNRECONCILED
from budgets.rules.wording import HALTS, PAUSED
from gateway import connections, flights, snapshots
from gateway.admission import Confirm, Settle
from gateway.flights import Flight
from gateway.holding import OverBudget
from gateway.models import PROCESS_ID, Process

logger = logging.getLogger(__name__)

TICK_SECONDS = 0.5
BEAT_MS = 2000
DEAD_AFTER_MS = 10_000
# A hold that its own process knows nothing of after this long was committed, but the answer was lost with the
# database connection. Its call was never sent.
FORGOTTEN_AFTER_MS = 60_000
DRAIN_SECONDS = 10


def beat(applied: dict[str, Any]) -> None:
    process = Process(id=PROCESS_ID, beat_ms=now_ms(), snapshots=applied)
    Process.objects.bulk_create(
        [process], update_conflicts=True, unique_fields=["id"], update_fields=["beat_ms", "snapshots"]
    )


def live_processes() -> Any:
    return Process.objects.filter(beat_ms__gt=now_ms() - DEAD_AFTER_MS)


def recover(known_call_ids: set[int]) -> None:
    """A dead process's calls become unreconciled. If it was only stalled, its settlements will replace that."""
    now, live = now_ms(), set(live_processes().values_list("pk", flat=True))
    held = Call.objects.filter(process_id__isnull=False, created_ms__lt=now - BEAT_MS)
    operations = []
    for call_id, account_id, process_id, created_ms in held.values_list("pk", "account_id", "process_id", "created_ms"):
        is_forgotten = (
            process_id == PROCESS_ID and call_id not in known_call_ids and created_ms < now - FORGOTTEN_AFTER_MS
        )
        if is_forgotten or process_id not in live:
            state = RELEASED if is_forgotten else UNRECONCILED
            operations.append(Settle(caller=Caller(account_id=account_id), call_id=call_id, state=state))
    apply_batch(operations)
    if dead := list(Process.objects.exclude(pk__in=live).values_list("pk", flat=True)):
        Process.objects.filter(pk__in=dead, beat_ms__lte=now - DEAD_AFTER_MS).delete()


def _generations(account_ids: list[int]) -> dict[int, int]:
    return dict(Account.objects.filter(pk__in=account_ids).values_list("pk", "generation"))


def _to_cut(open_flights: list[Flight]) -> list[tuple[Flight, Problem]]:
    """Those whose key was revoked, whose account was paused or whose run was stopped since they began."""
    keys = ApiKey.objects.filter(pk__in={flight.identity.key.pk for flight in open_flights})
    revoked = set(keys.filter(revoked_at__isnull=False).values_list("pk", flat=True))
    paused = set(keys.filter(account__paused_at__isnull=False).values_list("pk", flat=True))
    runs = Run.objects.filter(pk__in={flight.run_id for flight in open_flights})
    halted = dict(runs.exclude(halted_by="").values_list("pk", "halted_by"))
    found: list[tuple[Flight, Problem]] = []
    for flight in open_flights:
        if flight.identity.key.pk in revoked:
            found.append((flight, Unauthorized("This API key is revoked.", code="key_revoked")))
        elif flight.identity.key.pk in paused:
            found.append((flight, OverBudget(HALTS[PAUSED])))
        elif flight.run_id in halted:
            found.append((flight, OverBudget(f"Run {halted[flight.run_id]} was stopped.")))
    return found


class Upkeep:
    def __init__(self) -> None:
        self.beat_ms = 0
        self.applied: dict[str, Any] = {}

    async def run(self) -> None:
        while True:
            await asyncio.sleep(TICK_SECONDS)
            try:
                await self.tick()
            except Unavailable:
                continue
            except Exception:
                logger.exception("The gateway's upkeep failed.")

    async def tick(self) -> None:
        connections.close_idle()
        for flight in flights.in_flight:
            flight.watch()
            if flight.lease_needs_renewal():
                background.start(_keep_alive(flight.identity.caller))
        if flights.in_flight:
            for flight, problem in await in_thread(_to_cut, list(flights.in_flight)):
                if flight in flights.in_flight:
                    flight.cut(problem)
        if snapshots.loaded:
            await snapshots.refresh(await in_thread(_generations, list(snapshots.loaded)))
        await self.beat_if_due()

    async def beat_if_due(self) -> None:
        applied = {
            str(account_id): [snapshot.generation, snapshot.digest, snapshot.loaded_ms]
            for account_id, snapshot in snapshots.loaded.items()
        }
        if applied != self.applied or now_ms() - self.beat_ms >= BEAT_MS:
            await in_thread(beat, applied)
            self.beat_ms, self.applied = now_ms(), applied
            await in_thread(recover, set(flights.unsettled))


async def _keep_alive(caller: Caller) -> None:
    with suppress(Problem):
        await writer.submit(Confirm(caller=Caller(account_id=caller.account_id, lease_run_id=caller.lease_run_id)))


@asynccontextmanager
async def running() -> AsyncIterator[None]:
    upkeep = Upkeep()
    with suppress(Unavailable):
        await upkeep.beat_if_due()
    task = asyncio.create_task(upkeep.run())
    yield
    # Calls whose clients have left are still being read.
    give_up_at = time.monotonic() + DRAIN_SECONDS
    while flights.unsettled and time.monotonic() < give_up_at:
        await asyncio.sleep(0.05)
    task.cancel()
    with suppress(Unavailable):
        await in_thread(Process.objects.filter(pk=PROCESS_ID).delete)
