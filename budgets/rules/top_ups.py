"""An agent asks for more, and an operator answers."""

from msgspec.structs import replace

from accounts.alerts import Alert
from accounts.errors import Conflict, NotFound
from budgets.rules import asking, runs
from budgets.rules.alerts import INBOX_PATH
from budgets.rules.book import Book, Operation
from budgets.rules.rows import SERIAL_BITS, Budget, Run, TopUp
from budgets.rules.wording import amount_text


def no_such_request() -> NotFound:
    return NotFound("There is no such request.")


class AskForMore(Operation, kw_only=True):
    """Asking again before the answer replaces the amount and the reason, and raises no second alert."""

    task_ref: str
    amount: int
    unit: str
    reason: str

    def apply(self, book: Book) -> TopUp:
        runs.require_live_lease(book, self.caller)
        run = runs.require_run(book, self.caller, self.task_ref)
        runs.require_unit(run.task_ref, run.unit, self.unit)
        if run.closed_ms:
            raise Conflict(f"Run {run.task_ref} is closed.")
        budget = book.get(Budget, run.refused_budget_id or run.budget_id)
        budget = budget if budget.unit == run.unit else book.get(Budget, run.budget_id)
        request = asking.pending(book, budget.id) or asking.open_request(book, budget, run.agent_id, self.amount)
        request.amount, request.reason = self.amount, self.reason
        book.save(request)
        runs.keep_alive(book, run)
        book.alerts.append(
            Alert(
                kind="run.more_requested",
                key=str(request.id),
                summary=f"Run {run.task_ref} asks for {amount_text(self.amount, run.unit)} more: {self.reason}",
                path=INBOX_PATH,
                details={
                    "taskRef": run.task_ref,
                    "requestId": str(request.id),
                    "amount": self.amount,
                    "unit": run.unit,
                },
            )
        )
        return replace(request)


class Decide(Operation, kw_only=True):
    """`amount` is what the operator saw and agreed to, since the agent may have changed its request meanwhile."""

    request_id: int
    # None denies it.
    amount: int | None

    def apply(self, book: Book) -> TopUp:
        assert self.caller.is_admin and not self.caller.key_id, "Only a person approves."
        request = book.find(TopUp, "id", self.request_id) if self.request_id >> SERIAL_BITS == book.head.id else None
        if request is None:
            raise no_such_request()
        run = book.get(Run, request.run_id)
        if request.status != asking.PENDING or run.closed_ms:
            raise Conflict("Its run is closed." if run.closed_ms else f"This request is already {request.status}.")
        if self.amount is None:
            asking.answer(book, request, asking.DENIED, 0)
            return request
        refuser = book.get(Budget, request.budget_id)
        self._raise(book, run, refuser, self.amount)
        # The run's other limits on money must not refuse what was just approved.
        for other in self._money_limits(book, run) if refuser.unit == run.unit else []:
            self._raise(book, run, other, (refuser.balance or 0) - (other.balance or 0))
        return request

    def _money_limits(self, book: Book, run: Run) -> list[Budget]:
        ids = [run.budget_id, *(ids[0] for ids in run.profile_budget_ids.values() if ids)]
        return [book.get(Budget, budget_id) for budget_id in ids]

    def _raise(self, book: Book, run: Run, budget: Budget, more: int) -> None:
        if more > 0:
            runs.raise_limit(book, self.caller, run, budget, (budget.limit or 0) + more)
