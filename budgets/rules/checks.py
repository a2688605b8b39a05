"""Books what a connection check cost. It belongs to no run, so it counts only in windows."""

from budgets.rules import holds, scopes
from budgets.rules.book import Book, Operation
from budgets.rules.refusals import log_overrun
from budgets.rules.rows import USD, Amounts, Call
from budgets.rules.totals import Report

CHECK_AGENT = "connection check"


class BookCheck(Operation, kw_only=True):
    profile_id: str
    cost_micros: int
    report: Report

    def apply(self, book: Book) -> Call:
        call = Call(
            source="check",
            agent_id=CHECK_AGENT,
            customer_id="",
            profile_id=self.profile_id,
            unit=USD,
            created_ms=book.now,
        )
        windows = scopes.windows(book, self.caller, scopes.window_owners(self.caller, "", self.profile_id))
        holds.spend(book, call, windows, Amounts(self.cost_micros), self.report)
        log_overrun(book, call, {})
        return call
