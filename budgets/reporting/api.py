"""JSON routes for the overview, reports and a run's history, and the CSV downloads."""

from typing import Any, Literal

from django.http import StreamingHttpResponse
from ninja import Query
from pydantic import BaseModel, Field

from accounts.http import MemberRequest
from accounts.json_api import Envelope, Id, Output, PageSize, envelope, json_router
from budgets import selectors
from budgets.api import RefusalOut, RunOut, refusal_out, run_out
from budgets.reporting import exports, overview, periods, reports, run_history
from budgets.reporting.suggestions import suggest_ceiling
from budgets.rules.rows import FIGURES
from budgets.rules.thresholds import State
from budgets.views import current_account

router = json_router(tags=["Reports"])


class PeriodQuery(BaseModel):
    period: str = Field("", description=f"One of {', '.join(periods.PRESETS)}; or give from and to.")
    first: str = Field("", alias="from", description="The first UTC day, such as 2027-01-01.")
    last: str = Field("", alias="to", description="The last UTC day, included. Today by default.")

    def asked(self) -> periods.Period:
        return periods.period_asked(self.period, self.first, self.last)


class FiguresOut(Output):
    cost_micros: int
    list_price_micros: int | None
    calls: int
    units: int
    input: int
    cache_read: int
    cache_write: int
    cache_write_1h: int = Field(alias="cacheWrite1h")
    output: int
    reasoning: int


class LineOut(FiguresOut):
    value: str | None
    name: str


class ReportOut(Output):
    first: str = Field(alias="from")
    last: str = Field(alias="to")
    by: str
    total: FiguresOut
    rows: list[LineOut]


class StandingOut(Output):
    spent_micros: int
    limit_micros: int | None
    left_micros: int | None
    threshold_state: State | None


class SeriesOut(Output):
    value: str | None
    name: str
    cost_micros: list[int]


class OverviewOut(Output):
    today: StandingOut
    month: StandingOut
    projected_micros: int
    days: list[str]
    series: list[SeriesOut]
    dearest_runs: list[LineOut]
    running: list[RunOut]
    refusals: list[RefusalOut]
    checklist: dict[str, bool]


class PointOut(Output):
    at: int
    used: int
    left: int


class DescendantOut(RunOut):
    depth: int
    has_more_children: bool


class HistoryOut(Output):
    burn_down: list[PointOut]
    tree: list[DescendantOut]


class SuggestionOut(Output):
    agent_id: str
    unit: str
    ceiling: int
    runs: int
    median: int
    percentile95: int
    refused_runs: int


@router.get("/overview", response=Envelope[OverviewOut])
def overview_get(request: MemberRequest, by: str = "profile") -> dict[str, Any]:
    found = overview.overview(current_account(request), by)
    return envelope(
        {
            "today": _standing(found.today),
            "month": _standing(found.month),
            "projected_micros": found.projected,
            "days": [column.name for column in found.chart.columns],
            "series": [{"value": s.value, "name": s.label, "cost_micros": s.amounts} for s in found.chart.series],
            "dearest_runs": [_line(line) for line in found.dearest],
            "running": [run_out(run) for run in found.running],
            "refusals": [refusal_out(refusal) for refusal in found.refusals],
            "checklist": dict(found.checklist),
        }
    )


@router.get("/reports", response=Envelope[ReportOut])
def report_get(
    request: MemberRequest, when: Query[PeriodQuery], by: str = "agent", cursor: str | None = None, limit: PageSize = 50
) -> dict[str, Any]:
    """Each call and each correction counts on the UTC day when it was charged."""
    report = reports.report_for(request.account.pk, when.asked(), by)
    lines, next_cursor = reports.page_of(report, cursor, limit)
    days = {"first": report.period.first.isoformat(), "last": report.period.last.isoformat()}
    rows = [_line(line) for line in lines]
    return envelope({**days, "by": by, "total": _figures(report.total), "rows": rows}, next_cursor)


@router.get("/reports/report.csv", url_name="report_csv")
def report_csv(request: MemberRequest, when: Query[PeriodQuery], by: str = "agent") -> StreamingHttpResponse:
    return exports.report_csv(reports.report_for(request.account.pk, when.asked(), by))


@router.get("/reports/charges.csv", url_name="charges_csv")
def charges_csv(request: MemberRequest, when: Query[PeriodQuery]) -> StreamingHttpResponse:
    """One row for each charge and correction. Calls that retention has pruned are left out; reports keep them."""
    return exports.charges_csv(request.account, when.asked())


@router.get("/reports/focus.csv", url_name="focus_csv")
def focus_csv(request: MemberRequest, when: Query[PeriodQuery]) -> StreamingHttpResponse:
    """The dollar rows of charges.csv, in FOCUS 1.0 columns."""
    return exports.focus_csv(request.account, when.asked())


@router.get("/run-history", response=Envelope[HistoryOut])
def run_history_get(request: MemberRequest, taskRef: str) -> dict[str, Any]:
    run = selectors.run_get(current_account(request), taskRef)
    tree = [{**run_out(node.run), **node._asdict()} for node in run_history.run_tree(run)]
    return envelope({"burn_down": [point._asdict() for point in run_history.run_points(run)], "tree": tree})


@router.get("/suggested-ceiling", response=Envelope[SuggestionOut | None])
def suggested_ceiling(
    request: MemberRequest, agentId: Id, unit: Literal["unit", "token", "usd"] = "usd"
) -> dict[str, Any]:
    """Null until the agent has three earlier runs in that unit."""
    found = suggest_ceiling(current_account(request), agentId, unit)
    return envelope(found and vars(found))


def _figures(figures: reports.Figures) -> dict[str, Any]:
    listed = figures["list_price"] if figures["priced_calls"] else None
    return {**{name: figures[name] for name in FIGURES}, "cost_micros": figures["micros"], "list_price_micros": listed}


def _line(line: reports.Line) -> dict[str, Any]:
    return {"value": line.value or None, "name": line.label, **_figures(line.figures)}


def _standing(standing: overview.Standing) -> dict[str, Any]:
    return {
        "spent_micros": standing.spent,
        "limit_micros": standing.window.budget.limit,
        "left_micros": standing.window.budget.remaining,
        "threshold_state": standing.window.state,
    }
