"""Recomputes every counter from the entries."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import msgspec
from django.db.models import QuerySet, TextField
from django.db.models.functions import Cast

from budgets.ledger import store
from budgets.models import Budget, Carried, Entry

COUNTERS = ("settled", "reserved", "unreconciled")
CHUNK = 20_000

_decode_moves = msgspec.json.Decoder(list[tuple[int, int, int, int]]).decode


def _moves(entries: QuerySet[Entry]) -> Iterator[str]:
    rows, last_id = entries.order_by("pk").values_list("pk", Cast("moves", TextField())), 0
    while chunk := list(rows.filter(pk__gt=last_id)[:CHUNK]):
        last_id = chunk[-1][0]
        yield from (moves for _, moves in chunk)


def sum_moves(entries: QuerySet[Entry], carried: Iterable[Sequence[int]]) -> dict[int, list[int]]:
    """By budget id. `carried` is what to start from, as moves."""
    sums = defaultdict(lambda: [0, 0, 0], {budget_id: list(counters) for budget_id, *counters in carried})
    for moves in _moves(entries):
        for budget_id, settled, reserved, unreconciled in _decode_moves(moves):
            total = sums[budget_id]
            total[0] += settled
            total[1] += reserved
            total[2] += unreconciled
    return sums


def differences(account_id: int) -> Iterator[str]:
    """One line for each counter that is not the sum of its entries. It can run beside a busy server."""
    with store.snapshot():
        sums = sum_moves(Entry.of(account_id), Carried.of(account_id).values_list("pk", *COUNTERS))
        budgets = list(Budget.of(account_id).values_list("pk", "key", *COUNTERS))
    for budget_id, key, *counters in budgets:
        for name, stored, summed in zip(COUNTERS, counters, sums.pop(budget_id, [0, 0, 0]), strict=True):
            if stored != summed:
                yield f"account {account_id}, budget {key}: {name} is {stored}, but its entries add up to {summed}"
    for budget_id in sums:
        yield f"account {account_id}: entries name the budget {budget_id}, which is missing"
