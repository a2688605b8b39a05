"""POST /events: books what a call really used and ends its hold. No limit ever loses a record."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from budgets.rules import estimates, holds, runs, scopes
from budgets.rules.book import Book, Operation
from budgets.rules.estimates import usd
from budgets.rules.refusals import Refusal, log_overrun
from budgets.rules.reservations import call_id, find_reservation
from budgets.rules.rows import HELD, RELEASED, USD, Amounts, Budget, Call, Run, Want
from budgets.rules.totals import Report


class Record(Operation, kw_only=True):
    agent_id: str
    customer_id: str = ""
    task_ref: str = ""
    idempotency_key: str
    units: int = 1
    # What the caller says that it cost, for a dollar run.
    stated_micros: int | None = None
    success: bool = True
    reservation_id: str | None = None
    report: Report = Report()

    @property
    def event_key(self) -> str:
        # Releases have keys of their own: a repeated one frees no second hold, and a later record is no duplicate.
        return self.idempotency_key if self.success else f"\n{self.idempotency_key}"

    def wants(self, book: Book) -> Iterable[Want]:
        yield from scopes.call_wants(self.caller, self.task_ref, self.customer_id)
        yield Call, "event_key", self.event_key
        if self.reservation_id:
            yield Call, "id", call_id(book, self.reservation_id)

    def apply(self, book: Book) -> dict[str, Any]:
        named = self._named_hold(book)
        run = runs.reach(book, self.caller, self.task_ref or (named.task_ref if named else ""))
        customer_id = scopes.customer_name(self.caller, self.customer_id, run)
        answer: dict[str, Any] = {"customer_created": scopes.find_customer(book, customer_id) is None}
        customer = scopes.customer(book, customer_id)
        is_repeat = book.find(Call, "event_key", self.event_key) is not None
        if is_repeat and self.success:
            return answer | {
                "event_id": None,
                "status": "duplicate_ignored",
                "customer_remaining_units": customer.balance,
            }

        hold = named or (None if is_repeat else self._matching_hold(book, run, customer))
        open_hold = hold if hold and hold.state == HELD else None
        if self.reservation_id:
            answer["reservation_status"] = "not_found" if not named else "settled" if open_hold else "already_closed"
            answer["reservation_released_units"] = open_hold.held if open_hold else 0
        if run:
            runs.keep_alive(book, run)
        if not self.success:
            if open_hold:
                open_hold.event_key = None if is_repeat else self.event_key
                holds.release(book, open_hold, RELEASED)
            return answer | {"status": "released"}
        if hold and self.customer_id in ("", scopes.DEFAULT_CUSTOMER):
            # The client filled that in; the preflight knew better.
            customer = scopes.customer(book, hold.customer_id)
        return self._charge(book, run, customer, hold, answer)

    def _named_hold(self, book: Book) -> Call | None:
        hold = find_reservation(book, self.reservation_id) if self.reservation_id else None
        return hold if hold and self.task_ref in ("", hold.task_ref) else None

    def _matching_hold(self, book: Book, run: Run | None, customer: Budget) -> Call | None:
        """One whole hold, of the same size or else the smallest, so that the rest still covers the calls in flight."""
        if self.task_ref and run is None:
            return None
        micros = self.stated_micros or self.report.list_price
        size = micros if run and run.unit == USD and micros else self.units
        return min(
            book.open_holds(run.id if run else customer.id, self.agent_id, size),
            key=lambda hold: (hold.customer_id != customer.subject, hold.held != size, hold.held, hold.id),
            default=None,
        )

    def _cost(self, book: Book, run: Run | None, hold: Call | None) -> tuple[int, str]:
        if run is None or run.unit != USD:
            return max(self.units, hold.held if hold and self.report.usage_missing else 0), ""
        if self.stated_micros is not None:
            return self.stated_micros, "caller"
        if self.report.list_price is not None:
            return self.report.list_price, "list_price"
        if hold:
            return hold.held, "reservation"
        return estimates.estimate(run, book.get(Budget, run.budget_id))[0], "estimate"

    def _charge(
        self, book: Book, run: Run | None, customer: Budget, hold: Call | None, answer: dict[str, Any]
    ) -> dict[str, Any]:
        cost, basis = self._cost(book, run, hold)
        was_covered = hold is not None and hold.state == HELD
        if basis == "caller":
            self.report = replace(self.report, list_price=cost, price_version="caller", unpriced_reason="")
        call = self._book_cost(book, run, customer, hold, cost)
        call.event_key = self.event_key
        book.save(call)

        answer |= {"event_id": str(call.id), "status": "recorded", "customer_remaining_units": customer.balance}
        if self.report.usage_missing:
            answer |= {"usage_missing": True, "units_recorded": cost}
        if run:
            budget = book.get(Budget, run.budget_id)
            answer |= estimates.task_figures(budget)
            answer["task_exceeded"] = budget.used > (budget.limit or 0)
            if basis:
                answer |= {"units_recorded": cost, "charged_usd": usd(cost), "charge_basis": basis}
            if basis in ("list_price", "caller"):
                estimates.note_cost(run, cost)
        if not was_covered and not basis and customer.limit is not None and customer.used > customer.limit:
            overrun = Refusal.of(customer, cost, run)
            answer |= overrun.facts(book) | {"error": "budget_exhausted", "customer_id": customer.subject}
            answer["message"] = f"Recorded, but customer {customer.subject} is above its limit: {overrun.figures()}."
        log_overrun(book, call, answer)
        return answer

    def _book_cost(self, book: Book, run: Run | None, customer: Budget, hold: Call | None, cost: int) -> Call:
        if hold and hold.state == HELD:
            if hold.customer_id == customer.subject:
                holds.settle(book, hold, Amounts(cost), self.report)
                return hold
            # The record names another customer than its preflight did, and that one pays.
            holds.release(book, hold, RELEASED)
        call = Call(
            source="events",
            run_id=run.id if run else None,
            task_ref=run.task_ref if run else self.task_ref,
            agent_id=self.agent_id,
            customer_id=customer.subject,
            key_id=self.caller.key_id,
            unit=run.unit if run else "unit",
            created_ms=book.now,
        )
        budgets = scopes.call_budgets(book, self.caller, run, customer.subject)
        return holds.spend(book, call, budgets, Amounts(cost), self.report)
