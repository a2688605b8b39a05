"""Lets async code use the database without blocking: reads on a pool of threads, and writes that must not be lost."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from django.db import close_old_connections

from accounts.errors import Problem, Unavailable
from budgets.ledger.batch import DATABASE_DOWN
from budgets.ledger.writer import database_down

logger = logging.getLogger(__name__)

T = TypeVar("T")

MAX_UNFINISHED = 10_000
RETRY_SECONDS = 0.5

_pool = ThreadPoolExecutor(8, thread_name_prefix="database")
_unfinished: set[asyncio.Task[Any]] = set()


async def in_thread(work: Callable[..., T], *arguments: Any) -> T:
    def run() -> T:
        close_old_connections()
        try:
            return work(*arguments)
        except DATABASE_DOWN as error:
            logger.error("The database is unavailable: %s", error)
            raise database_down() from None

    return await asyncio.get_running_loop().run_in_executor(_pool, run)


def start(work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """Runs `work` whatever becomes of the request that started it. Shutdown waits for it."""
    task = asyncio.create_task(work)
    _unfinished.add(task)
    task.add_done_callback(_unfinished.discard)
    return task


async def keep_trying(write: Callable[[], Awaitable[Any]]) -> None:
    """Repeats an idempotent write until the database takes it. Its hold keeps counting meanwhile."""
    while True:
        await asyncio.sleep(RETRY_SECONDS)
        try:
            await write()
        except Unavailable:
            continue
        except Problem as problem:
            logger.error("A settlement that waited for the database was refused: %s", problem)
        return


def retry_later(write: Callable[[], Awaitable[Any]]) -> None:
    if len(_unfinished) < MAX_UNFINISHED:
        start(keep_trying(write))
    else:
        logger.error("Too many settlements wait for the database; one more was dropped.")


async def finish(seconds: float) -> None:
    if _unfinished:
        await asyncio.wait(_unfinished, timeout=seconds)
