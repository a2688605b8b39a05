"""What pages and routes read from the ledger. Call `bring_up_to_date` first, so that nothing expired still counts."""

from collections.abc import Collection
from typing import Any

from django.db.models import BigIntegerField, Case, Count, F, Max, Q, QuerySet, Sum, When

from budgets.models import Budget, Call, Decision, Run, Total
from budgets.rules import runs, scopes, totals
from budgets.rules.rows import USD

GROUPED_RUNS = 1000


def matching(words: str, *fields: str) -> Q:
    """Every word appears in one of the fields."""
    wanted = Q()
    for word in words[:200].split():
        wanted &= Q(*((f"{field}__icontains", word) for field in fields), _connector=Q.OR)
    return wanted


def run_list(account_id: int, *, search: str = "", agent_id: str = "") -> QuerySet[Run]:
    found = Run.of(account_id).select_related("budget").filter(matching(search, "task_ref", "agent_id", "customer_id"))
    return found.filter(account_id=account_id, agent_id=agent_id) if agent_id else found


def run_get(account_id: int, task_ref: str, *, within: int | None = None) -> Run:
    """`within` is the run of a lease, which may see nothing outside it."""
    run = Run.objects.select_related("budget").filter(account_id=account_id, task_ref=task_ref).first()
    if within and not (run and Run.objects.filter(pk=within, budget__in=run.budget_ids).exists()):
        raise runs.out_of_reach()
    if run is None:
        raise runs.not_found(task_ref)
    return run


def run_groups(found: QuerySet[Run], *, limit: int) -> list[dict[str, Any]]:
    """One row for each agent and unit, most recently active first. It covers the newest runs only, to stay quick."""
    newest = Run.objects.filter(pk__in=found.order_by("-pk").values("pk")[:GROUPED_RUNS])
    groups = newest.values("agent_id", "unit").annotate(
        runs=Count("pk"),
        refused=Count("pk", filter=Q(refusals__gt=0)),
        used=Sum("budget__settled") + Sum("budget__unreconciled"),
        held=Sum("budget__reserved"),
        updated_ms=Max("budget__updated_ms"),
    )
    return list(groups.order_by("-updated_ms")[:limit])


def decision_list(account_id: int, *, task_ref: str = "", agent_id: str = "", search: str = "") -> QuerySet[Decision]:
    given = {name: value for name, value in {"task_ref": task_ref, "agent_id": agent_id}.items() if value}
    return Decision.objects.filter(
        matching(search, "task_ref", "agent_id", "customer_id"), account_id=account_id, **given
    )


def customer_list(account_id: int, *, search: str = "") -> QuerySet[Budget]:
    return Budget.objects.filter(matching(search, "subject"), account_id=account_id, scope=scopes.CUSTOMER, period="")


def customer_find(account_id: int, customer_id: str) -> Budget | None:
    return Budget.objects.filter(account_id=account_id, key=scopes.budget_key(scopes.CUSTOMER, customer_id)).first()


def calls_without_run(account_id: int, customer_id: str) -> QuerySet[Call]:
    return Call.objects.filter(account_id=account_id, customer_id=customer_id, run=None)


def customer_totals(account_id: int, customer_ids: Collection[str]) -> dict[str, Any]:
    found = Total.objects.filter(
        account_id=account_id, dimension="customer", span=totals.EVER, day=0, value__in=customer_ids
    )
    rows = found.values("value", spent=F("micros"), listed=F("list_price"), priced=F("priced_calls"))
    return {row["value"]: row for row in rows}


def run_state(run: Run) -> tuple[str, str]:
    """A word, and the tone of its pill."""
    if run.halted_by and not run.closed_ms:
        return "Paused" if run.stop_reason == "loop" else "Stopped", "bad"
    if run.budget.used > (run.budget.limit or 0):
        return "Over ceiling", "bad"
    if run.closed_ms:
        return "Closed", ""
    if run.is_refusing:
        return "Refused", "bad"
    if not run.budget.remaining:
        return "At ceiling", "warn"
    return ("Running", "good") if run.budget.reserved else ("Open", "")


def runs_by_use(found: QuerySet[Run]) -> QuerySet[Run]:
    """By dollars where those are known, then runs in tokens, then runs in units."""
    used = F("budget__settled") + F("budget__unreconciled")
    dollars = Case(When(unit=USD, then=used), default=F("list_price"), output_field=BigIntegerField())
    return found.order_by(dollars.desc(), Case(When(unit="token", then=0), default=1), used.desc(), "-pk")
