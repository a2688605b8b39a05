"""A job is a database row. Its Celery message is only a wake-up that carries an id, and can be sent again."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from celery import current_app
from kombu.exceptions import OperationalError

from accounts.errors import LimitExceeded

logger = logging.getLogger(__name__)

WAKE_AGAIN_AFTER = timedelta(seconds=2)
# Half of Django's threads, so that pages answer however many scripts wait.
MAX_WAITERS = 8
POLL_SECONDS = 0.05

_waiters = threading.BoundedSemaphore(MAX_WAITERS)


def wake(task: str, row_id: str) -> None:
    """Call it after the row is committed."""
    try:
        with current_app.producer_or_acquire() as producer:
            # Left to itself, Kombu keeps the page waiting for seconds while it retries a broker that is down.
            producer.connection.ensure_connection(max_retries=0)
            current_app.send_task(f"models_app.tasks.{task}", [row_id], producer=producer, expires=60, retry=False)
    except (OperationalError, OSError) as error:
        logger.warning("The job broker cannot be reached: %s", error)


@contextmanager
def waiting_place() -> Iterator[None]:
    if not _waiters.acquire(blocking=False):
        raise LimitExceeded("Too many requests are waiting for checks and refreshes. Try again in 5 seconds.")
    try:
        yield
    finally:
        _waiters.release()


def wait_until(done: Callable[[], bool]) -> None:
    """Call it inside `waiting_place`. `done` must turn true by a deadline of its own."""
    while not done():
        time.sleep(POLL_SECONDS)
