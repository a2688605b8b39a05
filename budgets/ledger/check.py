"""Recomputes every counter from the entries."""

from collections import defaultdict
from collections.abc import Iterator

from budgets.ledger import store
from budgets.models import Budget, Entry

COUNTERS = ("settled", "reserved", "unreconciled")
CHUNK = 20_000


def differences(account_id: int) -> Iterator[str]:
    """One line for each counter that is not the sum of its entries. It can run beside a busy server."""
    # Entries are only appended, so only the counters and the last entry need reading at one moment.
    with store.opened() as ledger:
        ledger.lock_accounts([account_id])
        budgets = list(Budget.of(account_id).values_list("pk", "key", *COUNTERS))
        last_id = Entry.of(account_id).order_by("-pk").values_list("pk", flat=True).first() or 0

    sums: defaultdict[int, list[int]] = defaultdict(lambda: [0, 0, 0])
    for moves in Entry.of(account_id).filter(pk__lte=last_id).values_list("moves", flat=True).iterator(CHUNK):
        for budget_id, *changes in moves:
            sums[budget_id] = [total + change for total, change in zip(sums[budget_id], changes, strict=True)]

    for budget_id, key, *counters in budgets:
        for name, stored, summed in zip(COUNTERS, counters, sums.pop(budget_id, [0, 0, 0]), strict=True):
            if stored != summed:
                yield f"account {account_id}, budget {key}: {name} is {stored}, but its entries add up to {summed}"
    for budget_id in sums:
        yield f"account {account_id}: entries name the budget {budget_id}, which is missing"
