"""An operator's word on what a call really cost. It is a new entry; the old ones stay."""

from typing import NamedTuple

from accounts.errors import Conflict, NotFound
from budgets.rules import holds, totals
from budgets.rules.book import Book, Operation
from budgets.rules.rows import (
    HELD,
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    SERIAL_BITS,
    SETTLED,
    UNRECONCILED,
    Amounts,
    Budget,
    Call,
)
from budgets.rules.totals import Report


class Corrected(NamedTuple):
    call: Call
    previous: int


def no_such_call() -> NotFound:
    return NotFound("There is no such call.")


class Correct(Operation, kw_only=True):
    call_id: int
    charged: int

    def apply(self, book: Book) -> Corrected:
        call = book.find(Call, "id", self.call_id) if self.call_id >> SERIAL_BITS == book.head.account_id else None
        if call is None:
            raise no_such_call()
        if call.process_id:
            raise Conflict("This call is still in flight. It is settled when it ends.")
        previous = call.charged
        if call.state in (HELD, UNRECONCILED):
            self._settle(book, call)
        else:
            self._recharge(book, call)
        return Corrected(call, previous)

    def _settle(self, book: Book, call: Call) -> None:
        # Its tokens stay unknown, so they count as they were held, unless the call cost nothing at all.
        held = {book.get(Budget, budget_id).unit: amount for budget_id, amount in call.draws if self.charged}
        spent = Amounts(self.charged, held.get(INPUT_TOKENS, 0), held.get(OUTPUT_TOKENS, 0))
        report = {name: getattr(call, name) for name in Report.__struct_fields__}
        holds.settle(book, call, spent, Report(**report | {"details": {**(call.details or {}), "corrected": True}}))

    def _recharge(self, book: Book, call: Call) -> None:
        if call.state == SETTLED:
            totals.count(book, call, -1)
        change = self.charged - call.charged
        budgets = [book.get(Budget, budget_id) for budget_id, _ in call.draws]
        moves = [(budget.id, Amounts(change).counted_in(budget.unit), 0, 0) for budget in budgets]
        call.state, call.charged, call.overrun = SETTLED, self.charged, 0
        call.details = {**(call.details or {}), "corrected": True}
        book.save(call)
        holds.post(book, "corrected", call.id, moves)
        totals.count(book, call)
