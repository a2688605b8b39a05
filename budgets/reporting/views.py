"""The Overview and Reports pages."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET

from accounts.errors import InvalidRequest
from accounts.http import MemberRequest, render_live
from accounts.money import dollar_places
from budgets.reporting import overview, periods, reports
from budgets.reporting.charts import MAX_SERIES, spend_chart
from budgets.reporting.suggestions import suggest_ceiling
from budgets.views import current_account

PAGE_SIZE = 50


@require_GET
def overview_page(request: MemberRequest) -> HttpResponse:
    figures = overview.overview(current_account(request), request.GET.get("by", "profile"))
    context = {"overview": figures, "groupings": overview.GROUPINGS, "decisions": {"rows": figures.refusals}}
    return render_live(request, "reporting/overview.html", context)


@require_GET
def reports_page(request: MemberRequest) -> HttpResponse:
    query = request.GET
    context: dict[str, Any] = {
        "presets": periods.PRESETS,
        "dimensions": reports.DIMENSIONS,
        "by": query.get("by", "agent"),
        "first": query.get("from", ""),
        "last": query.get("to", ""),
    }
    try:
        period = periods.period_asked(query.get("period", ""), context["first"], context["last"])
        if context["by"] == "run" and not period.is_one_month:
            period = periods.last_month_of(period)
            context["switched_to"] = period.first
        context |= {"first": period.first.isoformat(), "last": period.last.isoformat()}
        context["preset"] = _preset_of(period, query.get("period", ""))
        report = reports.report_for(request.account.pk, period, context["by"])
        lines, cursor = reports.page_of(report, query.get("cursor"), PAGE_SIZE)
    except InvalidRequest as problem:
        return render(request, "reporting/reports.html", {**context, "problem": problem}, status=400)
    context |= {
        "report": report,
        "heading": reports.DIMENSIONS[report.by],
        "total": reports.Line("", "Total", report.total),
        "lines": lines,
        "next_cursor": cursor,
        "chart": spend_chart(report, report.lines(0, MAX_SERIES + 1) if query.get("cursor") else lines),
        "places": dollar_places(report.total["micros"], *(line.figures["micros"] for line in lines)),
    }
    return render(request, "reporting/reports.html", context)


def _preset_of(period: periods.Period, asked: str) -> str:
    """Two presets can cover the same days, so the one that was asked for comes first."""
    return next((name for name in (asked, *periods.PRESETS) if name and periods.preset(name) == period), "")


@require_GET
def suggestion(request: MemberRequest) -> HttpResponse:
    agent_id, unit = request.GET.get("agent_id", "").strip(), request.GET.get("unit", "")
    found = suggest_ceiling(request.account.pk, agent_id, unit)
    return render(request, "reporting/suggestion.html", {"suggestion": found, "can_fill": True})
