"""Says which limit refused a call, with its figures, and keeps the record of it."""

import hashlib
from typing import Any, NamedTuple, Self
from urllib.parse import quote

from msgspec import Struct

from accounts.clock import from_ms, iso
from accounts.money import format_dollars
from budgets.rules import scopes
from budgets.rules.book import Book
from budgets.rules.rows import USD, Budget, Call, Decision, Run

PER_CALL = "call"
CLOSED = "closed_run"
PARENT = "parent_run"

# What `refused_by` can say, and the same in words.
LIMIT_NAMES = {
    PER_CALL: "the per-call ceiling",
    CLOSED: "the end of run {}",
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
PROFILE_LIMITS = (scopes.RUN_COST, scopes.RUN_INPUT, scopes.RUN_OUTPUT)


def limit_name(refused_by: str, subject: str) -> str:
    return LIMIT_NAMES[refused_by].format(subject)


def amount_text(amount: int, unit: str) -> str:
    if unit == USD:
        return format_dollars(amount)
    return f"{amount:,} {'unit' if unit == 'unit' else 'token'}{'' if amount == 1 else 's'}"


def run_path(task_ref: str) -> str:
    # Browsers resolve a segment of dots before sending it, escaped or not.
    return f"/dashboard/runs/{'?ref=' if task_ref in ('.', '..') else ''}{quote(task_ref, safe='')}"


class Refusal(Struct, kw_only=True):
    refused_by: str
    subject: str = ""
    unit: str
    limit: int
    settled: int = 0
    reserved: int = 0
    unreconciled: int = 0
    asked: int
    resets_ms: int | None = None
    run: Run | None

    @classmethod
    def of(cls, budget: Budget, asked: int, run: Run | None) -> Self:
        refused_by = budget.scope
        if budget.period:
            refused_by += f"_{scopes.period_kind(budget.period)}"
        elif not budget.is_open:
            refused_by = CLOSED
        elif budget.scope == scopes.RUN and run and run.budget_id != budget.id:
            refused_by = PARENT
        return cls(
            refused_by=refused_by,
            subject=budget.subject.partition("/")[0] if budget.scope in PROFILE_LIMITS else budget.subject,
            unit=budget.unit,
            limit=budget.limit or 0,
            settled=budget.settled,
            reserved=budget.reserved,
            unreconciled=budget.unreconciled,
            asked=asked,
            resets_ms=scopes.period_bounds(budget.period)[1] if budget.period else None,
            run=run,
        )

    @property
    def reason(self) -> str:
        """One of the three reasons that the SDKs raise on. Any other would let their callers carry on."""
        if self.refused_by == PER_CALL:
            return "ceiling_exceeded"
        return "budget_exhausted" if self.resets_ms or self.refused_by == scopes.CUSTOMER else "task_ceiling_exceeded"

    def figures(self) -> str:
        parts = [("spent", self.settled), ("held", self.reserved), ("unreconciled", self.unreconciled)]
        return ", ".join(
            f"{amount_text(amount, self.unit)} {word}" for word, amount in parts if amount or word == "spent"
        )

    def sentence(self) -> str:
        if self.refused_by == CLOSED:
            return f"Run {self.subject} is closed."
        name = f"{limit_name(self.refused_by, self.subject)} ({amount_text(self.limit, self.unit)})"
        figures = "" if self.refused_by == PER_CALL else f"{self.figures()}, and "
        resets = f" It resets on {from_ms(self.resets_ms):%Y-%m-%d} at 00:00 UTC." if self.resets_ms else ""
        return f"Refused by {name}: {figures}{amount_text(self.asked, self.unit)} asked.{resets}"

    def facts(self, book: Book) -> dict[str, Any]:
        """What every refusal tells the caller, through whichever API it came."""
        url = book.public_url + (run_path(self.run.task_ref) if self.run else "/dashboard/refusals")
        advice = "See" if self.refused_by in (PER_CALL, CLOSED) else "An operator can raise it from"
        return {
            "message": f"{self.sentence()} {advice} {url}",
            "refused_by": self.refused_by,
            "refused_by_id": self.subject or None,
            "limit": self.limit,
            "settled": self.settled,
            "reserved": self.reserved,
            "unreconciled": self.unreconciled,
            "asked": self.asked,
            "resets_at": iso(self.resets_ms) if self.resets_ms else None,
            "run_url": url if self.run else None,
        }


class Attempt(NamedTuple):
    source: str
    agent_id: str
    customer_id: str
    task_ref: str


def log_refusal(book: Book, refusal: Refusal, attempt: Attempt, response: dict[str, Any]) -> None:
    book.head.blocked_total += 1
    if run := refusal.run:
        run.refusals += 1
        run.is_refusing = run.is_refusing or refusal.refused_by != PER_CALL
        book.save(run)
    _log(book, refusal, attempt, refusal.reason, True, response)


def log_overrun(book: Book, call: Call, response: dict[str, Any]) -> None:
    """Flags a settled call that has left its run, or else another of its budgets, above the limit."""
    budgets = [book.get(Budget, budget_id) for budget_id, _ in call.draws]
    over = [found for found in budgets if found.limit is not None and found.used > found.limit and call.charged]
    if over:
        budget = min(over, key=lambda found: found.scope != scopes.RUN)
        run = book.get(Run, call.run_id) if call.run_id else None
        overrun = Refusal.of(budget, call.charged, run)
        if budget.unit == call.unit or budget.scope == scopes.CUSTOMER:
            call.overrun = max(call.overrun, min(call.charged, budget.used - overrun.limit))
        book.head.overrun_total += 1
        reason = "task_overrun_recorded" if budget.scope == scopes.RUN else "budget_overrun_recorded"
        source = "events" if call.source == "preflight" else call.source
        _log(book, overrun, Attempt(source, call.agent_id, call.customer_id, call.task_ref), reason, False, response)


def _log(book: Book, refusal: Refusal, attempt: Attempt, reason: str, blocked: bool, response: dict[str, Any]) -> None:
    # A client that ignores ten thousand refusals makes one row. A changed limit or a new window starts another.
    sameness = (*attempt, reason, refusal.refused_by, refusal.subject, refusal.limit, refusal.resets_ms)
    key = hashlib.blake2b(repr(sameness).encode(), digest_size=16).hexdigest()
    earlier = book.find(Decision, "key", key)
    decision = earlier or book.add(
        Decision(
            key=key,
            run_id=refusal.run.id if refusal.run else None,
            **attempt._asdict(),
            reason=reason,
            blocked=blocked,
            refused_by=refusal.refused_by,
            subject=refusal.subject,
            unit=refusal.unit,
            limit=refusal.limit,
            first_ms=book.now,
        )
    )
    decision.count += 1
    decision.position, decision.last_ms, decision.response = book.next_serial(), book.now, response
    decision.asked, decision.settled = refusal.asked, refusal.settled
    decision.reserved, decision.unreconciled = refusal.reserved, refusal.unreconciled
    book.save(decision)
