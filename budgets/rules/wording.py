"""Limits, amounts and runs in words and links."""

from urllib.parse import quote

from accounts.money import format_dollars
from budgets.rules import scopes
from budgets.rules.rows import USD, Budget

PER_CALL = "call"
CLOSED = "closed_run"
PARENT = "parent_run"
STOPPED = "stopped_run"
LOOPING = "looping_run"
PAUSED = "paused_account"

# What `refused_by` can say, and the same in words.
LIMIT_NAMES = {
    PER_CALL: "the per-call ceiling",
    CLOSED: "the end of run {}",
    STOPPED: "the stop of run {}",
    LOOPING: "the pause of looping run {}",
    PAUSED: "the account's pause",
    PARENT: "the ceiling of parent run {}",
    scopes.RUN: "the ceiling of run {}",
    scopes.RUN_COST: "the per-run cost limit of profile {}",
    scopes.RUN_INPUT: "the per-run input limit of profile {}",
    scopes.RUN_OUTPUT: "the per-run output limit of profile {}",
    scopes.CUSTOMER: "the limit of customer {}",
    "account_day": "the account's daily limit",
    "account_month": "the account's monthly limit",
    "profile_day": "the daily limit of profile {}",
    "profile_month": "the monthly limit of profile {}",
    "key_day": "the daily limit of API key {}",
    "key_month": "the monthly limit of API key {}",
    "customer_day": "the daily limit of customer {}",
    "customer_month": "the monthly limit of customer {}",
}
# Refusals that no figure explains.
HALTS = {
    CLOSED: "Run {} is closed.",
    STOPPED: "Run {} was stopped by an operator.",
    LOOPING: "Run {} is paused, because it kept making the same tool call with the same result.",
    PAUSED: "An operator has paused all spending in this account.",
}


def limit_of(budget: Budget) -> tuple[str, str]:
    """A budget's `refused_by`, and whose limit that is."""
    if budget.period:
        return f"{budget.scope}_{scopes.period_kind(budget.period)}", budget.subject
    return budget.scope, budget.subject.partition("/")[0] if budget.scope in scopes.PROFILE_LIMITS else budget.subject


def limit_name(refused_by: str, subject: str) -> str:
    return LIMIT_NAMES[refused_by].format(subject)


def amount_text(amount: int, unit: str) -> str:
    if unit == USD:
        return format_dollars(amount)
    return f"{amount:,} {'unit' if unit == 'unit' else 'token'}{'' if amount == 1 else 's'}"


def run_path(task_ref: str) -> str:
    # Browsers resolve a segment of dots before sending it, escaped or not.
    return f"/dashboard/runs/{'?ref=' if task_ref in ('.', '..') else ''}{quote(task_ref, safe='')}"
