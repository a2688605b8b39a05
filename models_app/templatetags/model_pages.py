from typing import Any

from django import template

from accounts.templatetags.console import pill
from catalog.providers import API_MODES, AUTH_MODES
from models_app.checks.probe import STEPS
from models_app.models import Check, Outcome
from models_app.operations import in_order

register = template.Library()
register.filter(in_order)

TONES: dict[str, str] = {Outcome.VERIFIED: "good", Outcome.LIMITED: "warn", Outcome.FAILED: "bad"}
LABELS = {
    **API_MODES,
    **AUTH_MODES,
    "openrouter": "OpenRouter",
    "user": "entered by you",
    "listed_for_credential": "Listed for your key",
    "public_catalog": "Public catalog only",
}


@register.filter
def label(code: str) -> str:
    return LABELS.get(code, code)


@register.simple_tag
def outcome_pill(outcome: str) -> str:
    return pill(Outcome(outcome).label if outcome else "Not verified", TONES.get(outcome, ""))


@register.filter
def check_rows(check: Check) -> list[dict[str, Any]]:
    """All five checks, for a person. Where one request failed several of them, its message appears once."""
    known, rows, said = {step["name"]: step for step in check.steps}, [], set()
    for name, title in STEPS.items():
        step = known.get(name, {})
        rows.append({**step, "title": title, "repeated": step.get("message") in said})
        said.add(step.get("message"))
    return rows
