from django import template
from django.conf import settings
from django.template.loader import render_to_string
from django.utils.html import format_html

from accounts.money import dollar_places, format_dollars
from accounts.templatetags.console import pill
from budgets import selectors
from budgets.models import Run
from budgets.rules.refusals import amount_text, run_path
from budgets.rules.rows import USD, Counters

register = template.Library()
register.filter("with_unit", amount_text)
register.filter("run_path", run_path)


@register.simple_tag
def amount(value: int, unit: str, places: int = 0) -> str:
    """For a column whose heading or row already names the unit."""
    return format_dollars(int(value), places) if unit == USD else f"{int(value):,}"


@register.filter
def run_places(runs: list[Run]) -> int:
    budgets = (run.budget for run in runs if run.unit == USD)
    return dollar_places(*(value for budget in budgets for value in (budget.limit, budget.used, budget.reserved)))


@register.filter
def unit_name(unit: str) -> str:
    return "USD" if unit == USD else f"{unit}s"


@register.simple_tag
def run_state(run: Run) -> str:
    return pill(*selectors.run_state(run))


@register.simple_tag
def gauge(budget: Counters, classes: str = "") -> str:
    """What is used, then in a lighter shade what is held. The same figures always stand beside it as text."""
    whole = max(budget.limit or 0, budget.committed, 1)
    return format_html(
        '<svg class="gauge {}" viewBox="0 0 100 1" preserveAspectRatio="none" aria-hidden="true">'
        '<rect class="held" width="{}" height="1"/><rect width="{}" height="1"/></svg>',
        classes,
        f"{100 * budget.committed / whole:.1f}",
        f"{100 * budget.used / whole:.1f}",
    )


@register.simple_tag
def first_run_snippet(language: str) -> str:
    return str(render_to_string(f"budgets/first_run.{language}.txt", {"url": settings.PUBLIC_URL})).strip()
