from typing import Any

from django import template

from accounts.money import dollar_places
from budgets.models import Run
from budgets.reporting import charts, run_history
from budgets.reporting.suggestions import suggest_ceiling

register = template.Library()
register.filter("rounded_dollars", charts.rounded_dollars)


@register.inclusion_tag("reporting/burn_down.html")
def burn_down(run: Run) -> dict[str, Any]:
    return {
        "run": run,
        "chart": run_history.burn_down(run),
        "places": dollar_places(run.budget.limit, *(used for _, used in run.trail)),
        "suggestion": suggest_ceiling(run.account_id, run.agent_id, run.unit, before=run.pk),
    }


@register.inclusion_tag("reporting/run_tree.html")
def run_tree(run: Run) -> dict[str, Any]:
    root, *nodes = run_history.run_tree(run)
    return {"root": root, "nodes": nodes, "runs": [node.run for node in nodes]}


@register.filter
def share_of(part: int, whole: int) -> str:
    return f"{part / whole:.1%}" if whole > 0 else ""
