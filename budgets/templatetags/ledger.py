from django import template
from django.conf import settings
from django.template.loader import render_to_string
from django.utils.html import format_html

from accounts.clock import from_ms
from accounts.money import dollar_places, format_dollars
from accounts.templatetags.console import pill
from budgets import selectors
from budgets.models import Call, Run
from budgets.rules.rows import EXPIRED, HELD, UNRECONCILED, USD, Counters
from budgets.rules.scopes import DEFAULT_CUSTOMER
from budgets.rules.wording import amount_text, run_path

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


@register.simple_tag
def call_state(call: Call) -> str:
    if call.overrun:
        return pill("Overrun", "bad")
    return pill(call.state.capitalize(), {HELD: "good", EXPIRED: "warn", UNRECONCILED: "warn"}.get(call.state, ""))


@register.filter
def call_notes(call: Call, run: Run | None) -> list[str]:
    """Whatever is not routine about a call. A record's details are its caller's, so only the gateway's are read."""
    details = call.details or {}
    marks = details if call.source == "gateway" else {}
    cap, asked_cap = marks.get("cap", 0), marks.get("asked_cap", 0)
    is_unpriced = call.unit == USD and call.unpriced_reason and not call.usage_missing
    notes = [
        not call.profile_id and " · ".join(filter(None, (call.model, call.step))),
        run and call.profile_id and call.agent_id != run.agent_id and f"By {call.agent_id}",
        run and call.customer_id not in (run.customer_id, DEFAULT_CUSTOMER) and f"For {call.customer_id}",
        "asked_model" in marks and f"In place of {marks['asked_model']}",
        cap < asked_cap and f"Output cap lowered from {asked_cap:,} to {cap:,}",
        "dropped" in marks and f"Dropped {', '.join(marks['dropped'])}",
        "searches" in marks and f"Web searches: {marks['searches']}",
        "client_left" in marks and "The client left early",
        "cut_off" in marks and "Cut off by a stop or a revoked key",
        "failed" in marks and "The provider reported an error",
        call.expires_ms and f"Expires at {from_ms(call.expires_ms):%H:%M:%S}",
        call.state == EXPIRED and "No record came in time",
        call.overrun and f"{amount_text(call.overrun, call.unit)} above its hold or a limit",
        call.usage_missing and "No usage reported",
        is_unpriced and f"Not priced: {call.unpriced_reason}",
        details.get("corrected") is True and "Corrected",
    ]
    return [str(note) for note in notes if note]
