"""What the ledger tells an account about. An alert is committed with its cause, and its key makes it fire once."""

from accounts.alerts import Alert
from budgets.rules import scopes
from budgets.rules.book import Book
from budgets.rules.rows import Budget, Call
from budgets.rules.thresholds import threshold_state
from budgets.rules.wording import amount_text, limit_name, limit_of, run_path

QUIET, WARNED, REACHED = range(3)
HOUR_MS = 3_600_000
INBOX_PATH = "/dashboard/inbox"


def watch_level(book: Book, budget: Budget, counted: int) -> None:
    """Called whenever a limited budget moves."""
    limit = budget.limit or 0
    state = threshold_state(counted, limit=limit, warn_percent=budget.warn_percent or 100)
    if state == "exceeded":
        limit_reached(book, budget)
    elif state == "warning" and budget.alert_level == QUIET:
        figures = f"{amount_text(counted, budget.unit)} of {amount_text(limit, budget.unit)}"
        _level_alert(book, budget, WARNED, f"has passed {budget.warn_percent}%: {figures}")


def limit_reached(book: Book, budget: Budget, *, refused: bool = False) -> None:
    """It is used up, or it has refused a call. A changed limit can be reached anew."""
    if budget.alert_level != REACHED:
        figures = f"{amount_text(budget.committed, budget.unit)} of {amount_text(budget.limit or 0, budget.unit)}"
        _level_alert(
            book, budget, REACHED, f"has refused a call, at {figures}" if refused else f"is reached: {figures}"
        )


def _level_alert(book: Book, budget: Budget, level: int, what: str) -> None:
    budget.alert_level = level
    book.save(budget)
    refused_by, subject = limit_of(budget)
    name = limit_name(refused_by, subject)
    task_ref = scopes.run_of(budget)
    if task_ref is None:
        kind = "policy.warning" if level == WARNED else "policy.exceeded"
        path = "/dashboard/models" if budget.period else "/dashboard/customers"
    else:
        kind, path = "run.near_ceiling" if level == WARNED else "run.at_ceiling", run_path(task_ref)
        name += "" if budget.scope == scopes.RUN else f" in run {task_ref}"
    book.alerts.append(
        Alert(
            kind=kind,
            key=f"{budget.id}/{budget.limit}",
            summary=f"{name[0].upper()}{name[1:]} {what}.",
            path=path,
            details={
                "taskRef": task_ref,
                "limitName": refused_by,
                "subject": subject,
                "unit": budget.unit,
                **{figure: getattr(budget, figure) for figure in ("limit", "settled", "reserved", "unreconciled")},
            },
        )
    )


def overrun(book: Book, call: Call, above: str) -> None:
    _call_alert(book, call, "call.overrun", f"cost {amount_text(call.charged, call.unit)}, which is above {above}")


def unreconciled(book: Book, call: Call) -> None:
    what = f"ended without a usage report, so it counts at its full hold of {amount_text(call.held, call.unit)}"
    _call_alert(book, call, "call.unreconciled", what)


def _call_alert(book: Book, call: Call, kind: str, what: str) -> None:
    # One fault usually hits many calls, so a run raises one of each kind an hour.
    book.alerts.append(
        Alert(
            kind=kind,
            key=f"{call.run_id or call.customer_id}/{book.now // HOUR_MS}",
            summary=f"A call {f'of run {call.task_ref}' if call.run_id else f'by {call.agent_id}'} {what}.",
            path=run_path(call.task_ref) if call.run_id else "/dashboard/refusals",
            details={"taskRef": call.task_ref, "callId": str(call.id), "unit": call.unit, "charged": call.charged},
        )
    )
