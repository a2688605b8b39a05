"""POST /preflight: holds a call's estimate on every budget that it draws on, or says which one refused."""

from collections.abc import Iterable
from typing import Any

from accounts.clock import iso
from accounts.errors import Unprocessable
from budgets.rules import estimates, holds, runs, scopes
from budgets.rules.book import Book, Operation
from budgets.rules.estimates import usd
from budgets.rules.refusals import Attempt, Refusal, log_refusal
from budgets.rules.reservations import new_reservation_id
from budgets.rules.rows import USD, Amounts, Budget, Call, Run, Want
from budgets.rules.wording import PER_CALL


class Preflight(Operation, kw_only=True):
    perishable = True

    agent_id: str
    customer_id: str = ""
    task_ref: str = ""
    task_ceiling: int | None = None
    unit: str = ""
    estimated_units: int | None = None
    estimated_micros: int | None = None
    call_ceiling: int | None = None
    idempotency_key: str | None = None
    ttl_ms: int

    def wants(self, book: Book) -> Iterable[Want]:
        yield from scopes.call_wants(self.caller, self.task_ref, self.customer_id)
        if self.idempotency_key:
            yield Call, "preflight_key", self.idempotency_key

    def apply(self, book: Book) -> dict[str, Any]:
        runs.require_live_lease(book, self.caller)
        run = runs.reach(book, self.caller, self.task_ref)
        if self.idempotency_key and (earlier := book.find(Call, "preflight_key", self.idempotency_key)):
            return self._replay(earlier)
        customer_id = scopes.customer_name(self.caller, self.customer_id, run)
        run = self._checked_run(book, run, customer_id)
        amount, estimate_source = self._amount(book, run)
        budgets = scopes.call_budgets(book, self.caller, run, customer_id)
        attempt = Attempt("preflight", self.agent_id, customer_id, run.task_ref if run else "")
        if run:
            runs.keep_alive(book, run)

        if refusal := Refusal.of_halt(book, self.caller, run, amount) or self._refusal(budgets, amount, run):
            answer = self._answer(book, run, customer_id, amount, estimate_source)
            answer |= {"approved": False, "reason": refusal.reason, **refusal.facts(book)}
            if refusal.refused_by == PER_CALL:
                answer |= {"ceiling": self.call_ceiling, "estimated_units": refusal.asked, "remaining_units": None}
            log_refusal(book, refusal, attempt, answer)
            return answer

        call = self._hold(book, run, attempt, budgets, amount)
        answer = self._answer(book, run, customer_id, amount, estimate_source)
        answer["reservation_id"] = call.reservation_id
        answer["reservation_expires_at"] = iso(book.now + self.ttl_ms)
        if self.idempotency_key:
            call.replay = {"request": self._request(), "answer": answer}
        return answer

    def _request(self) -> list[Any]:
        return [
            *(self.agent_id, self.customer_id, self.task_ref, self.caller.lease_run_id, self.task_ceiling, self.unit),
            *(self.estimated_units, self.estimated_micros, self.call_ceiling),
        ]

    def _replay(self, earlier: Call) -> dict[str, Any]:
        assert earlier.replay
        if earlier.replay["request"] != self._request():
            raise Unprocessable("idempotency_key: a different request has used this key, and its hold is still open.")
        answer: dict[str, Any] = earlier.replay["answer"]
        return answer

    def _checked_run(self, book: Book, run: Run | None, customer_id: str) -> Run | None:
        """A new run is opened before any limit is tried, so that a retry cannot pick a higher ceiling."""
        unit = run.unit if run else self.unit or "unit"
        if run or self.task_ceiling:
            for declared in (self.unit, USD if self.estimated_micros else ""):
                runs.require_unit(self.task_ref, unit, declared)
        if run or not self.task_ref:
            return run
        if self.task_ceiling is None:
            raise Unprocessable(
                f"task_ceiling: run {self.task_ref} does not exist yet. Send task_ceiling, or open it first.",
                code="task_ceiling_required",
            )
        return runs.open_run(
            book,
            self.caller,
            self.task_ref,
            agent_id=self.agent_id,
            customer_id=customer_id,
            unit=unit,
            ceiling=self.task_ceiling,
        )

    def _amount(self, book: Book, run: Run | None) -> tuple[int, str]:
        if run is None or run.unit != USD:
            return self.estimated_units or 1, "caller"
        if stated := self.estimated_micros or (self.estimated_units if self.unit == USD else None):
            return stated, "caller"
        return estimates.estimate(run, book.get(Budget, run.budget_id))

    def _refusal(self, budgets: list[Budget], amount: int, run: Run | None) -> Refusal | None:
        if self.call_ceiling and self.estimated_units and self.estimated_units > self.call_ceiling:
            unit = run.unit if run and self.unit else "unit"
            return Refusal(refused_by=PER_CALL, unit=unit, limit=self.call_ceiling, asked=self.estimated_units, run=run)
        short = holds.first_shortfall(budgets, Amounts(amount))
        return Refusal.of(short, amount, run) if short else None

    def _hold(self, book: Book, run: Run | None, attempt: Attempt, budgets: list[Budget], amount: int) -> Call:
        call = Call(
            source=attempt.source,
            run_id=run.id if run else None,
            task_ref=attempt.task_ref,
            agent_id=self.agent_id,
            customer_id=attempt.customer_id,
            key_id=self.caller.key_id,
            unit=run.unit if run else "unit",
            holder_id=run.id if run else budgets[0].id,
            expires_ms=book.now + self.ttl_ms,
            preflight_key=self.idempotency_key,
            created_ms=book.now,
        )
        holds.place(book, call, budgets, Amounts(amount))
        call.reservation_id = new_reservation_id(call)
        if run:
            runs.note_approval(book, run, self.agent_id)
        return call

    def _answer(self, book: Book, run: Run | None, customer_id: str, amount: int, source: str) -> dict[str, Any]:
        answer: dict[str, Any] = {
            "approved": True,
            "reason": None,
            "estimated_units": self.estimated_units,
            "remaining_units": scopes.customer(book, customer_id).remaining,
        }
        if run:
            budget = book.get(Budget, run.budget_id)
            answer["task_ref"] = run.task_ref
            answer["task_ceiling"] = budget.limit
            answer |= estimates.task_figures(budget)
            if run.unit == USD:
                answer["estimated_units"] = amount
                answer["estimated_usd"] = usd(amount)
                answer["estimate_source"] = source
                answer["task_ceiling_usd"] = usd(budget.limit or 0)
                answer["list_price_label"] = estimates.LIST_PRICE_LABEL
        return answer
