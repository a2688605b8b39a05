"""Each charge and each correction at its own time, read from the ledger's entries a few at a time."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from django.db.models import Max, Min

from accounts.clock import DAY_MS
from accounts.models import ApiKey
from budgets.models import Entry
from budgets.reporting.periods import Period
from budgets.reporting.reports import Report
from budgets.rules.rows import SERIAL_BITS, SETTLED, TOKEN_KINDS, UNRECONCILED

# Each read covers this many serials, however few of them are charges.
CHUNK = 600
CORRECTED = "corrected"
CALL_COLUMNS = ("task_ref", "agent_id", "customer_id", "key_id", "profile_id", "provider", "model", "unit")


class Charge(NamedTuple):
    entry_id: int
    at: int
    # "charge", "unreconciled" or "correction".
    kind: str
    # In `unit`. For a correction it is the difference.
    amount: int
    call_id: int
    # When the call that it belongs to was made.
    call_at: int
    member: str
    # By `TOKEN_KINDS`. They stand on the one entry that reported them.
    tokens: list[int]
    task_ref: str
    agent_id: str
    customer_id: str
    key_id: str
    profile_id: str
    provider: str
    model: str
    unit: str


def charges(account_id: int, period: Period) -> Iterator[list[Charge]]:
    """Oldest first, up to the moment of asking. No query stays open between chunks."""
    serials = Report(account_id, period, "day").daily("profile").aggregate(a=Min("first_serial"), z=Max("last_serial"))
    if serials["a"] is None:
        return
    members = dict(ApiKey.objects.filter(account_id=account_id).values_list("pk", "member__email"))
    first_day, last_day = period.numbers
    entries = Entry.objects.filter(
        kind__in=(SETTLED, UNRECONCILED, CORRECTED),
        created_ms__range=(first_day * DAY_MS, (last_day + 1) * DAY_MS - 1),
    )
    of_call = (f"call__{name}" for name in ("created_ms", *CALL_COLUMNS, *TOKEN_KINDS))
    rows = entries.order_by("pk").values_list("pk", "created_ms", "kind", "moves", "call_id", *of_call)
    base = account_id << SERIAL_BITS
    after, last = base + serials["a"], base + serials["z"]
    while after < last:
        chunk = rows.filter(pk__range=(after + 1, min(after + CHUNK, last)), call__unit__isnull=False)
        yield [_charge(row, members) for row in chunk]
        after += CHUNK


def _charge(row: tuple[Any, ...], members: dict[str, str]) -> Charge:
    entry_id, at, kind, moves, call_id, call_at, *of_call = row
    names, tokens = of_call[: len(CALL_COLUMNS)], of_call[len(CALL_COLUMNS) :]
    # A call's first budget counts in the call's own unit.
    _, settled, _, unreconciled = moves[0]
    is_correction = kind == CORRECTED or unreconciled < 0
    return Charge(
        entry_id,
        at,
        "correction" if is_correction else "charge" if kind == SETTLED else UNRECONCILED,
        settled + unreconciled,
        call_id,
        call_at,
        members.get(names[CALL_COLUMNS.index("key_id")], ""),
        tokens if kind == SETTLED else [0] * len(tokens),
        *names,
    )
