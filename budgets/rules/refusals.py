"""Says which limit refused a call, with its figures, and keeps the record of it."""

import hashlib
from typing import Any, NamedTuple, Self

from msgspec import Struct

from accounts.clock import from_ms, iso
from budgets.rules import alerts, asking, scopes
from budgets.rules.book import Book, Caller
from budgets.rules.rows import Budget, Call, Decision, Run
from budgets.rules.wording import (
    CLOSED,
    HALTS,
    LOOPING,
    PARENT,
    PAUSED,
    PER_CALL,
    STOPPED,
    amount_text,
    limit_name,
    limit_of,
    run_path,
)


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
    budget: Budget | None = None

    @classmethod
    def of(cls, budget: Budget, asked: int, run: Run | None) -> Self:
        refused_by, subject = limit_of(budget)
        return cls(
            refused_by=PARENT if refused_by == scopes.RUN and run and run.budget_id != budget.id else refused_by,
            subject=subject,
            budget=budget,
            unit=budget.unit,
            limit=budget.limit or 0,
            settled=budget.settled,
            reserved=budget.reserved,
            unreconciled=budget.unreconciled,
            asked=asked,
            resets_ms=scopes.period_bounds(budget.period)[1] if budget.period else None,
            run=run,
        )

    @classmethod
    def of_halt(cls, book: Book, caller: Caller, run: Run | None, asked: int) -> Self | None:
        """For a call that is refused however much is left."""
        if caller.is_paused:
            refused_by, subject = PAUSED, ""
        elif run and run.closed_ms:
            refused_by, subject = CLOSED, run.task_ref
        elif run and run.halted_by and (stopped := book.find(Run, "task_ref", run.halted_by)):
            refused_by, subject = LOOPING if stopped.stop_reason == "loop" else STOPPED, run.halted_by
        else:
            return None
        refusal = (
            cls.of(book.get(Budget, run.budget_id), asked, run)
            if run
            else cls(refused_by="", unit="unit", limit=0, asked=asked, run=None)
        )
        refusal.refused_by, refusal.subject, refusal.budget = refused_by, subject, None
        return refusal

    @property
    def reason(self) -> str:
        """One of the three reasons that the SDKs raise on. Any other would let their callers carry on."""
        if self.refused_by == PER_CALL:
            return "ceiling_exceeded"
        return (
            "budget_exhausted"
            if self.resets_ms or self.refused_by in (scopes.CUSTOMER, PAUSED)
            else "task_ceiling_exceeded"
        )

    def figures(self) -> str:
        parts = [("spent", self.settled), ("held", self.reserved), ("unreconciled", self.unreconciled)]
        return ", ".join(
            f"{amount_text(amount, self.unit)} {word}" for word, amount in parts if amount or word == "spent"
        )

    def sentence(self) -> str:
        if self.refused_by in HALTS:
            return HALTS[self.refused_by].format(self.subject)
        name = f"{limit_name(self.refused_by, self.subject)} ({amount_text(self.limit, self.unit)})"
        figures = "" if self.refused_by == PER_CALL else f"{self.figures()}, and "
        resets = f" It resets on {from_ms(self.resets_ms):%Y-%m-%d} at 00:00 UTC." if self.resets_ms else ""
        return f"Refused by {name}: {figures}{amount_text(self.asked, self.unit)} asked.{resets}"

    def facts(self, book: Book) -> dict[str, Any]:
        """What every refusal tells the caller, through whichever API it came."""
        url = book.public_url + (run_path(self.run.task_ref) if self.run else "/dashboard/refusals")
        advice = "An operator can raise it from" if self.budget else "See"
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
        run.is_refusing = run.is_refusing or refusal.budget is not None
        book.save(run)
    if budget := refusal.budget:
        alerts.limit_reached(book, budget, refused=True)
        if run and scopes.run_of(budget) is not None:
            run.refused_budget_id = budget.id
            asking.ask_after_refusal(book, budget, attempt.agent_id, refusal.asked)
    _log(book, refusal, attempt, refusal.reason, True, response)


def log_overrun(book: Book, call: Call, response: dict[str, Any]) -> None:
    """Flags a settled call that has left its run, or else another of its budgets, above the limit."""
    limited = [found for found in book.budgets(call.draws) if found.limit is not None] if call.charged else []
    over = [found for found in limited if found.settled + found.unreconciled > (found.limit or 0)]
    if over:
        budget = min(over, key=lambda found: found.scope != scopes.RUN)
        run = book.get(Run, call.run_id) if call.run_id else None
        overrun = Refusal.of(budget, call.charged, run)
        if budget.unit == call.unit or budget.scope == scopes.CUSTOMER:
            call.overrun = max(call.overrun, min(call.charged, budget.used - overrun.limit))
        book.head.overrun_total += 1
        alerts.overrun(book, call, f"what {limit_name(*limit_of(budget))} had left")
        reason = "task_overrun_recorded" if budget.scope == scopes.RUN else "budget_overrun_recorded"
        source = "events" if call.source == "preflight" else call.source
        _log(book, overrun, Attempt(source, call.agent_id, call.customer_id, call.task_ref), reason, False, response)
    elif call.overrun and call.source == "gateway":
        # A caller's own estimate is often short. The gateway's bound never should be.
        alerts.overrun(book, call, f"its hold of {amount_text(call.held, call.unit)}")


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
