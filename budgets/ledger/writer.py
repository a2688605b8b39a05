"""One writer per process. It takes every operation that is waiting, commits them together, and only then answers."""

import asyncio
import logging
import queue
import threading
from typing import Any, NamedTuple

from django.db import connection

from accounts import clock
from accounts.errors import Unavailable
from budgets.ledger.batch import DATABASE_DOWN, Failed, Shelf, apply_batch
from budgets.rules.book import Operation

logger = logging.getLogger(__name__)

MAX_WAITING = 10_000
MAX_BATCH = 500
IDLE_SECONDS = 0.2
MAX_SHELVED_ROWS = 100_000
MAX_SHELVED_BOOKS = 64


def database_down() -> Unavailable:
    return Unavailable("The database is unavailable, so nothing can be approved. Try again in a moment.")


class Waiting(NamedTuple):
    operation: Operation
    queued_ms: int
    answer: asyncio.Future[Any]


class Writer:
    def __init__(self) -> None:
        self._waiting: queue.SimpleQueue[Waiting] = queue.SimpleQueue()
        self._shelf: Shelf = {}
        self._thread: threading.Thread | None = None

    def submit(self, operation: Operation) -> asyncio.Future[Any]:
        if self._thread is None:
            self._thread = threading.Thread(target=self._run, name="ledger-writer", daemon=True)
            self._thread.start()
        answer = asyncio.get_running_loop().create_future()
        if self._waiting.qsize() >= MAX_WAITING:
            answer.set_exception(Unavailable("The ledger is too busy. Nothing was changed; try again."))
        else:
            self._waiting.put(Waiting(operation, clock.now_ms(), answer))
        return answer

    def _run(self) -> None:
        while True:
            batch = [self._first()]
            while len(batch) < MAX_BATCH and not self._waiting.empty():
                batch.append(self._waiting.get_nowait())
            results = self._commit(batch)
            batch[0].answer.get_loop().call_soon_threadsafe(_answer, batch, results)

    def _first(self) -> Waiting:
        try:
            return self._waiting.get(timeout=IDLE_SECONDS)
        except queue.Empty:
            waiting = self._waiting.get()
        # The database may have restarted while nothing happened here, and that is no reason to refuse.
        if connection.connection is not None and not connection.is_usable():
            connection.close()
        return waiting

    def _commit(self, batch: list[Waiting]) -> list[Any]:
        results = apply_batch(
            [waiting.operation for waiting in batch], [waiting.queued_ms for waiting in batch], self._shelf
        )
        if sum([book.size for book in self._shelf.values()]) > MAX_SHELVED_ROWS or len(self._shelf) > MAX_SHELVED_BOOKS:
            self._shelf.clear()
        for result in results:
            if isinstance(result, Failed) and isinstance(result.error, DATABASE_DOWN):
                logger.error("The ledger could not be written: %s", result.error)
                connection.close()
                break
        return results


def _answer(batch: list[Waiting], results: list[Any]) -> None:
    for waiting, result in zip(batch, results, strict=True):
        if waiting.answer.done():
            continue
        if isinstance(result, Failed):
            waiting.answer.set_exception(database_down() if isinstance(result.error, DATABASE_DOWN) else result.error)
        else:
            waiting.answer.set_result(result)


writer = Writer()
