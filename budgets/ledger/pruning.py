"""Deletes old calls and entries in small batches. Every counter and every total stays."""

from itertools import takewhile

from accounts.clock import DAY_MS, now_ms
from budgets.ledger import store
from budgets.ledger.check import COUNTERS, sum_moves
from budgets.models import Call, Carried, Entry, Head
from budgets.rules.rows import HELD, UNRECONCILED

# Small, because admission waits for each one.
BATCH = 500


def prune(days: int) -> tuple[int, int]:
    """Gives how many calls and entries went."""
    cutoff, calls, entries = now_ms() - days * DAY_MS, 0, 0
    for account_id in Head.objects.values_list("pk", flat=True):
        calls += _prune_calls(account_id, cutoff)
        while pruned := _prune_entries(account_id, cutoff):
            entries += pruned
    return calls, entries


def _old_ids(kind: type[Call] | type[Entry], account_id: int, cutoff: int, after: int = 0) -> list[int]:
    """Ids rise with time, so the old rows are the first ones."""
    first = kind.of(account_id).filter(pk__gt=after).order_by("pk").values_list("pk", "created_ms")[:BATCH]
    return [row_id for row_id, _ in takewhile(lambda row: row[1] < cutoff, first)]


def _prune_calls(account_id: int, cutoff: int) -> int:
    """A call that still holds money, or that waits for its correction, is kept."""
    pruned = last_id = 0
    while ids := _old_ids(Call, account_id, cutoff, last_id):
        with store.opened() as ledger:
            ledger.lock_accounts([account_id])
            done = Call.objects.filter(pk__range=(ids[0], ids[-1]), ended_ms__lt=cutoff)
            pruned += done.exclude(state__in=(HELD, UNRECONCILED)).delete()[0]
        last_id = ids[-1]
    return pruned


def _prune_entries(account_id: int, cutoff: int) -> int:
    with store.opened() as ledger:
        ledger.lock_accounts([account_id])
        if not (ids := _old_ids(Entry, account_id, cutoff)):
            return 0
        entries = Entry.objects.filter(pk__range=(ids[0], ids[-1]))
        budget_ids = list(sum_moves(entries, []))
        sums = sum_moves(entries, Carried.objects.filter(pk__in=budget_ids).values_list("pk", *COUNTERS))
        carried = [
            Carried(id=budget_id, account_id=account_id, **dict(zip(COUNTERS, total, strict=True)))
            for budget_id, total in sums.items()
        ]
        Carried.objects.bulk_create(carried, update_conflicts=True, unique_fields=["id"], update_fields=COUNTERS)
        return entries.delete()[0]
