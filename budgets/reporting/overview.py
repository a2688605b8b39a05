"""The figures of the landing page. Each comes from totals or from the end of an index."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import NamedTuple

from accounts import clock
from accounts.clock import DAY_MS
from accounts.errors import InvalidRequest
from accounts.models import ApiKey
from budgets import selectors
from budgets.models import Budget, Call, Decision, Run, SpendPolicy, Total
from budgets.reporting.charts import MAX_SERIES, SpendChart, spend_chart
from budgets.reporting.periods import Period, day_number, month_end, today
from budgets.reporting.reports import DIMENSIONS, Line, report_for
from budgets.rules.checks import CHECK_AGENT
from budgets.rules.totals import DAY
from budgets.spend import Window, account_windows
from models_app.selectors import profile_list
from models_app.static_profiles import static_profiles

GROUPINGS = {name: DIMENSIONS[name] for name in ("profile", "agent", "customer", "key")}
ROWS = 5
ACTIVE_MS = 5 * 60_000
CALLS_READ = 200
PACE_DAYS = 7


class Standing(NamedTuple):
    """What was charged in a day or month, and the window that its limit is compared with."""

    spent: int
    window: Window

    @property
    def budget(self) -> Budget:
        """The window, with what open spawned runs have spent shown as spent. The window itself holds their caps."""
        counted = self.window.budget
        held = min(max(counted.committed - self.spent, 0), counted.reserved)
        return Budget(limit=counted.limit, settled=counted.committed - held, reserved=held, unreconciled=0)


class Step(NamedTuple):
    name: str
    is_done: bool


@dataclass(frozen=True)
class Overview:
    by: str
    today: Standing
    month: Standing
    projected: int
    chart: SpendChart
    has_calls: bool
    dearest: list[Line]
    running: list[Run]
    refusals: list[Decision]
    checklist: list[Step]

    @property
    def projected_excess(self) -> int:
        limit = self.month.window.budget.limit
        return max(self.projected - limit, 0) if limit else 0

    @property
    def is_set_up(self) -> bool:
        """A profile is optional: agents that use only the ceiling API never need one."""
        return all(step.is_done for step in self.checklist if step.name != "profile")


def overview(account_id: int, by: str) -> Overview:
    if by not in GROUPINGS:
        raise InvalidRequest(f"by: must be one of {', '.join(GROUPINGS)}.", field="by")
    day_window, month_window = account_windows(account_id)
    now = today()
    # 31 days reach back to the first of any month.
    report = report_for(account_id, Period(now - timedelta(30), now), by)
    spend = {day: figures["micros"] for day, figures in report.days.items()}
    this_month = sum(micros for day, micros in spend.items() if day >= now.replace(day=1))
    dearest = report_for(account_id, Period(now.replace(day=1), now), "run").lines(0, ROWS + 1)
    return Overview(
        by=by,
        today=Standing(spend.get(now, 0), day_window),
        month=Standing(this_month, month_window),
        projected=this_month + still_to_come(spend, clock.now_ms()),
        chart=spend_chart(report, report.lines(0, MAX_SERIES + 1), daily_limit=day_window.budget.limit),
        has_calls=bool(report.days),
        dearest=[line for line in dearest if line.value and line.figures["micros"] > 0][:ROWS],
        running=running_now(account_id),
        refusals=list(selectors.decision_list(account_id).order_by("-position")[:ROWS]),
        checklist=checklist(account_id),
    )


def still_to_come(spend: dict[date, int], now_ms: int) -> int:
    """The rest of the month at the pace of the last week, or of the days since spending began, at least one."""
    now = clock.from_ms(now_ms).date()
    since = max(now - timedelta(PACE_DAYS), min((day for day, micros in spend.items() if micros), default=now))
    recent = sum(micros for day, micros in spend.items() if day >= since)
    elapsed_ms = max(now_ms - day_number(since) * DAY_MS, DAY_MS)
    return max(recent, 0) * ((day_number(month_end(now)) + 1) * DAY_MS - now_ms) // elapsed_ms


def running_now(account_id: int) -> list[Run]:
    """Open runs that hold something, or made a call in the last five minutes."""
    newest = Call.of(account_id).order_by("-pk")
    preflights = Call.objects.filter(account_id=account_id, expires_ms__isnull=False).order_by("-expires_ms")
    run_ids = {run_id for calls in (newest, preflights) for run_id in calls.values_list("run", flat=True)[:CALLS_READ]}
    found = Run.objects.filter(pk__in=run_ids - {None}, closed_ms=None)
    active = found.filter(budget__reserved__gt=0) | found.filter(budget__updated_ms__gte=clock.now_ms() - ACTIVE_MS)
    return list(active.select_related("budget").order_by("-budget__updated_ms", "-pk")[:ROWS])


def checklist(account_id: int) -> list[Step]:
    charged = Total.objects.filter(account_id=account_id, dimension="agent", span=DAY).exclude(value=CHECK_AGENT)
    return [
        Step("profile", profile_list(account_id).exists() or bool(static_profiles(account_id))),
        Step("key", ApiKey.objects.filter(account_id=account_id).exists()),
        Step("call", charged.exists()),
        Step("limit", SpendPolicy.objects.filter(account_id=account_id).exists()),
    ]
