"""What the passing of time ends. The ledger applies it before any decision, so it needs no worker."""

from collections.abc import Sequence

from budgets.rules import holds, spawning
from budgets.rules.book import Book
from budgets.rules.rows import EXPIRED, Call, Run


def expire(book: Book, calls: Sequence[Call], idle_runs: Sequence[Run]) -> None:
    book.load(link for row in [*calls, *idle_runs] for link in row.links())
    for call in calls:
        holds.release(book, book.adopt(call), EXPIRED)
    for run in idle_runs:
        spawning.close(book, book.adopt(run))
