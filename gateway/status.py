"""Whether every live process serves an account from its current profiles and keys."""

import time
from typing import Any

from accounts.configuration import configuration_change
from gateway.snapshots import Snapshot, read_snapshot
from gateway.upkeep import live_processes
from models_app.selectors import credential_list, profile_list

REPAIR_SECONDS = 2


def _applied(account_id: int) -> dict[str, list[Any] | None]:
    """Each live process's generation, digest and time; or None if it will read them with its first call."""
    return {process.pk: process.snapshots.get(str(account_id)) for process in live_processes().order_by("beat_ms")}


def _behind(applied: dict[str, list[Any] | None], current: Snapshot) -> list[int]:
    return [found[0] for found in applied.values() if found and found[1] != current.digest]


def gateway_status(account_id: int) -> dict[str, Any]:
    """Reading it repairs a process that differs, and waits briefly for the result."""
    current, applied = read_snapshot(account_id), _applied(account_id)
    if current.generation in _behind(applied, current):
        # That process has no reason to reload, so a new generation gives it one.
        with configuration_change(account_id):
            pass
    give_up_at = time.monotonic() + REPAIR_SECONDS
    while _behind(applied, current) and time.monotonic() < give_up_at:
        time.sleep(0.1)
        applied = _applied(account_id)

    error = None
    if not applied:
        error = "No gateway process has written a heartbeat in the last ten seconds."
    elif behind := _behind(applied, current):
        error = f"{len(behind)} of {len(applied)} gateway processes differ. Check that all have the same settings."
    return {
        "gateway_synced": error is None,
        "gateway_boot_id": next(reversed(applied), None),
        "last_sync_time": max((found[2] for found in applied.values() if found), default=None),
        "active_profile_count": profile_list(account_id).filter(status="ACTIVE").count(),
        "active_credential_count": credential_list(account_id).filter(status="ACTIVE").count(),
        "error": error,
    }
