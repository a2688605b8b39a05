"""Requests for more. Each of a run's limits has at most one waiting, whether an agent or a refusal raised it."""

from accounts.money import MAX_MICROS
from budgets.rules import scopes
from budgets.rules.book import Book
from budgets.rules.rows import Budget, Run, TopUp
from budgets.rules.wording import limit_of

PENDING = "pending"
APPROVED = "approved"
DENIED = "denied"


def latest(book: Book, budget_id: int) -> TopUp | None:
    return book.find(TopUp, "key", str(budget_id))


def pending(book: Book, budget_id: int) -> TopUp | None:
    request = latest(book, budget_id)
    return request if request and request.status == PENDING else None


def open_request(book: Book, budget: Budget, agent_id: str, amount: int) -> TopUp:
    if earlier := latest(book, budget.id):
        earlier.key = None
        book.save(earlier)
    run = book.find(Run, "task_ref", scopes.run_of(budget))
    assert run
    refused_by, subject = limit_of(budget)
    return book.add(
        TopUp(
            key=str(budget.id),
            run_id=run.id,
            budget_id=budget.id,
            agent_id=agent_id,
            refused_by=refused_by,
            subject=subject,
            unit=budget.unit,
            limit=budget.limit or 0,
            amount=min(amount, MAX_MICROS),
            status=PENDING,
            created_ms=book.now,
        )
    )


def ask_after_refusal(book: Book, budget: Budget, agent_id: str, asked: int) -> None:
    """For as much again, or for what the refused call needs. A denial stands until the limit changes."""
    earlier, limit = latest(book, budget.id), budget.limit or 0
    if earlier is None or (earlier.status != PENDING and earlier.limit != limit):
        open_request(book, budget, agent_id, max(limit, budget.committed + asked - limit))


def answer(book: Book, request: TopUp, status: str, granted: int) -> None:
    request.status, request.granted, request.decided_ms = status, granted, book.now
    request.limit = (book.get(Budget, request.budget_id).limit or 0) - granted
    book.save(request)
