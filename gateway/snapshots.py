"""Each account's routes, with their keys, as this process last read them. A reload replaces them whole."""

import asyncio
from dataclasses import dataclass, field
from hashlib import sha256

from accounts.clock import now_ms
from accounts.models import Account
from budgets.ledger.background import in_thread
from budgets.ledger.batch import Stale
from budgets.rules.book import Caller
from models_app.routes import Route, account_routes, revision_route

# A static profile's key file can change without the account's generation moving.
MAX_AGE_MS = 60_000


@dataclass
class Snapshot:
    generation: int
    routes: dict[str, Route]
    loaded_ms: int = field(default_factory=now_ms)
    # Older revisions that leases pin.
    pinned: dict[str, Route | None] = field(default_factory=dict)

    @property
    def digest(self) -> str:
        routes = sorted(self.routes.items())
        applied = [(name, to.revision_id, to.key_version, to.upstream_url, to.usable) for name, to in routes]
        return f"sha256:{sha256(repr(applied).encode()).hexdigest()}"


def read_snapshot(account_id: int) -> Snapshot:
    # The generation is read first, so it is never newer than the routes.
    generation = Account.objects.values_list("generation", flat=True).get(pk=account_id)
    return Snapshot(generation, account_routes(account_id))


loaded: dict[int, Snapshot] = {}
_loading: dict[int, asyncio.Task[None]] = {}


async def snapshot_for(caller: Caller) -> Snapshot:
    """One of the caller's own generation, which the ledger checks when it takes the hold."""
    snapshot = loaded.get(caller.account_id)
    if snapshot is None or snapshot.generation != caller.generation:
        if snapshot is None or snapshot.generation < (caller.generation or 0):
            await reload(caller.account_id)
        snapshot = loaded[caller.account_id]
        if snapshot.generation != caller.generation:
            raise Stale
    return snapshot


async def reload(account_id: int) -> None:
    """One read serves all the calls that need it at once."""

    async def read() -> None:
        try:
            loaded[account_id] = await in_thread(read_snapshot, account_id)
        finally:
            del _loading[account_id]

    if account_id not in _loading:
        _loading[account_id] = asyncio.create_task(read())
    await asyncio.shield(_loading[account_id])


async def pinned_route(snapshot: Snapshot, account_id: int, profile_id: str, revision_id: str) -> Route | None:
    active = snapshot.routes.get(profile_id)
    if active and active.revision_id == revision_id:
        return active
    if revision_id not in snapshot.pinned:
        snapshot.pinned[revision_id] = await in_thread(revision_route, account_id, revision_id)
    return snapshot.pinned[revision_id]


async def refresh(generations: dict[int, int]) -> None:
    """Keeps idle accounts current too, so that a deleted key leaves memory without waiting for a call."""
    for account_id, snapshot in list(loaded.items()):
        if snapshot.generation != generations.get(account_id) or now_ms() - snapshot.loaded_ms > MAX_AGE_MS:
            await reload(account_id)
