"""Customers' balances: reading one, limiting one, and the checkpoint that consults one."""

from typing import Any, NamedTuple

from msgspec.structs import replace

from accounts.errors import Forbidden
from budgets.rules import holds, scopes
from budgets.rules.book import Book, Operation
from budgets.rules.rows import Budget


class CustomerState(NamedTuple):
    budget: Budget
    created: bool
    previous_limit: int | None


class SeeCustomer(Operation, kw_only=True):
    customer_id: str

    def apply(self, book: Book) -> CustomerState:
        created = scopes.find_customer(book, self.customer_id) is None
        budget = scopes.customer(book, self.customer_id)
        return CustomerState(replace(budget), created, budget.limit)


class SetCustomerLimit(SeeCustomer, kw_only=True):
    limit: int | None

    def apply(self, book: Book) -> CustomerState:
        if not self.caller.is_admin:
            raise Forbidden("Setting a customer's limit takes a key of scope admin, or the dashboard.")
        before = super().apply(book)
        budget = scopes.customer(book, self.customer_id)
        holds.amend(book, budget, limit=self.limit)
        return before._replace(budget=replace(budget))


class Checkpoint(Operation, kw_only=True):
    """Advice in the middle of a long call. It holds and writes nothing."""

    customer_id: str
    units_so_far: int
    ceiling: int | None

    def apply(self, book: Book) -> dict[str, Any]:
        customer = scopes.find_customer(book, scopes.customer_name(self.caller, self.customer_id))
        reason, left = None, customer.balance if customer else None
        if self.ceiling is not None and self.units_so_far > self.ceiling:
            reason, left = "ceiling_exceeded", None
        elif self.caller.is_paused or (
            customer and customer.limit is not None and customer.used + self.units_so_far > customer.limit
        ):
            reason = "budget_exhausted"
        return {"approved": not reason, "reason": reason, "units_so_far": self.units_so_far, "remaining_units": left}
