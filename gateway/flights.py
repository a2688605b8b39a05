"""This process's calls in flight: their deadlines, and the calls that wait for them to end."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, field

from accounts.errors import Problem
from budgets.callers import Identity
from gateway.downstream import Downstream

# Anthropic works on one request for up to an hour.
MAX_CALL_SECONDS = 3660
# How long to keep reading after the client has gone, to learn what the call cost.
AFTER_CLIENT_SECONDS = 60


@dataclass(eq=False)
class Flight:
    identity: Identity
    run_id: int
    downstream: Downstream
    deadline: asyncio.Timeout
    started_at: float = field(default_factory=time.monotonic)
    kept_alive_at: float = field(default_factory=time.monotonic)
    is_abandoned: bool = False
    cut_by: Problem | None = None

    def watch(self) -> None:
        """Called on every tick, which is cheaper than a timer and a watcher for each call."""
        if self.is_abandoned:
            return
        overdue = time.monotonic() - self.started_at > MAX_CALL_SECONDS
        if overdue or self.downstream.is_gone():
            self.is_abandoned = True
            self.deadline.reschedule(asyncio.get_running_loop().time() + (0 if overdue else AFTER_CLIENT_SECONDS))

    def cut(self, problem: Problem) -> None:
        """Hangs up on the provider too, since the point is to stop the spending. The call keeps its full hold."""
        if not self.cut_by and not self.deadline.expired():
            self.cut_by, self.is_abandoned = problem, True
            self.deadline.reschedule(asyncio.get_running_loop().time())

    def lease_needs_renewal(self) -> bool:
        """A long call is use, so it keeps its lease alive."""
        lease, now = self.identity.lease, time.monotonic()
        if lease is None or (now - self.kept_alive_at) * 1000 < lease.run.idle_ms / 4:
            return False
        self.kept_alive_at = now
        return True


# Those whose provider is being read.
in_flight: set[Flight] = set()
# Call ids, from the hold until its settlement is committed.
unsettled: set[int] = set()
_waiting: dict[int, asyncio.Event] = {}


def land(account_id: int, call_id: int) -> None:
    unsettled.discard(call_id)
    if event := _waiting.pop(account_id, None):
        event.set()


async def next_landing(account_id: int, seconds: float) -> None:
    """Returns when a call of the account ends here, or after `seconds`, since it may end in another process."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await _waiting.setdefault(account_id, asyncio.Event()).wait()
