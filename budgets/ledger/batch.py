"""Applies operations in one transaction. The writer, pages and tasks all change the ledger through here."""

from collections.abc import Sequence
from random import getrandbits
from typing import Any

from django.conf import settings
from django.db import DatabaseError, InterfaceError, OperationalError
from msgspec.structs import replace

from accounts import clock, outbox
from accounts.errors import Unavailable
from budgets import models
from budgets.ledger import store
from budgets.rules import totals
from budgets.rules.book import Book, Caller, Operation
from budgets.rules.expiry import expire
from budgets.rules.rows import Budget, Call, Head, Row, Run

DATABASE_DOWN = (OperationalError, InterfaceError)
EXPIRY_CHUNK = 1000
# The SDKs give up after five seconds.
PATIENCE_MS = 4000

# Books that a writer keeps between batches, by account, so that a busy run is not read again for every one.
Shelf = dict[int, Book]


class Stale(Exception):
    """The account's configuration has changed since the caller was read. Read it again and retry."""


class Failed:
    def __init__(self, error: Exception) -> None:
        self.error = error


class _Spoiled(Exception):
    """An operation failed halfway, and took the batch's working copy with it."""

    def __init__(self, index: int, error: Exception) -> None:
        self.index, self.error = index, error


def apply(operation: Operation) -> Any:
    """Applies one operation now, inside the caller's transaction if there is one."""
    (result,) = apply_batch([operation])
    if isinstance(result, Failed):
        raise result.error
    return result


def apply_batch(
    operations: Sequence[Operation], queued_ms: Sequence[int] = (), shelf: Shelf | None = None
) -> list[Any]:
    """Each operation's answer or `Failed`, once committed. One bad operation never fails its neighbours."""
    results: dict[int, Any] = {}
    parts = [list(range(len(operations)))]
    while parts:
        part = parts.pop()
        try:
            results |= _commit(operations, part, queued_ms, {} if shelf is None else shelf) if part else {}
        except _Spoiled as spoiled:
            results[spoiled.index] = Failed(spoiled.error)
            parts.append([index for index in part if index != spoiled.index])
        except Exception as error:
            if len(part) == 1 or isinstance(error, DATABASE_DOWN):
                results |= dict.fromkeys(part, Failed(error))
            else:
                # The database refused a row. Halving finds the operation that made it.
                parts += [part[len(part) // 2 :], part[: len(part) // 2]]
    return [results[index] for index in range(len(operations))]


def _commit(operations: Sequence[Operation], part: list[int], queued_ms: Sequence[int], shelf: Shelf) -> dict[int, Any]:
    by_account: dict[int, list[int]] = {}
    for index in part:
        by_account.setdefault(operations[index].caller.account_id, []).append(index)
    results: dict[int, Any] = {}
    changed: list[Row] = []
    moved: list[Budget] = []
    books = {}
    with store.opened() as ledger:
        for generation, head in ledger.lock_accounts(by_account):
            indexes, head_before = by_account[head.id], replace(head)
            book = books[head.id] = _open_book(ledger, head, len(indexes), shelf.pop(head.id, None))
            book.load([want for index in indexes for want in operations[index].wants(book)])
            for index in indexes:
                operation = operations[index]
                if operation.caller.generation not in (None, generation):
                    results[index] = Failed(Stale())
                elif operation.perishable and queued_ms and book.now - queued_ms[index] > PATIENCE_MS:
                    results[index] = Failed(Unavailable("The ledger is too busy. Nothing was held; try again."))
                else:
                    results[index] = _apply_one(book, operation, index)
            changed += _closed(book)
            moved += _only_moved(book)
            if book.changed or head != head_before:
                head.version = getrandbits(62)
                changed.append(head)
        ledger.write(changed, moved)
    # Only now: a book whose changes were not committed must never be opened again.
    shelf.update(books)
    return {index: results[index] if index in results else Failed(LookupError("No such account.")) for index in part}


def _closed(book: Book) -> list[Row]:
    """Publishes the batch's alerts, and gives the rows to write."""
    if book.alerts:
        outbox.publish(book.head.id, book.alerts)
    return [*book.changed.values(), *totals.additions(book)]


def _only_moved(book: Book) -> list[Budget]:
    """Most budgets change in their counters alone, which is far less to write."""
    return [budget for budget_id, budget in book.moved.items() if budget_id not in book.changed]


def _apply_one(book: Book, operation: Operation, index: int) -> Any:
    edits = book.edits
    try:
        return operation.apply(book)
    except DATABASE_DOWN:
        raise
    except Exception as error:
        if book.edits != edits or isinstance(error, DatabaseError):
            raise _Spoiled(index, error) from None
        return Failed(error)


def _open_book(ledger: store.Store, head: Head, operations: int, kept: Book | None) -> Book:
    source, now = store.AccountRows(ledger, head.id, operations), clock.now_ms()
    while head.next_expiry_ms is not None and head.next_expiry_ms <= now:
        book = Book(source, head, now=now)
        expire(book, source.due(Call, now, EXPIRY_CHUNK), source.due(Run, now, EXPIRY_CHUNK))
        ledger.write(_closed(book), _only_moved(book))
        head.next_expiry_ms = source.next_expiry()
        kept = None if book.changed else kept
    if kept is None or kept.head.version != head.version:
        return Book(source, head, now=now, public_url=settings.PUBLIC_URL)
    kept.turn_page(source, head, now)
    return kept


class _Nothing(Operation):
    def apply(self, book: Book) -> None:
        return None


def bring_up_to_date(account_id: int, generation: int | None = None) -> None:
    """Before reading an account's rows: ends what has expired, and checks that the reader is not stale."""
    current, next_expiry_ms = models.Head.objects.values_list("account__generation", "next_expiry_ms").get(
        pk=account_id
    )
    if generation not in (None, current):
        raise Stale
    if next_expiry_ms is not None and next_expiry_ms <= clock.now_ms():
        apply(_Nothing(caller=Caller(account_id=account_id)))
