"""Celery beat, which looks for alerts itself and wakes a worker only when there are some."""

import logging
import time
from typing import Any

from celery.beat import PersistentScheduler, ScheduleEntry
from django.db import Error, connection

from budgets.alerts.dispatch import oldest_work

logger = logging.getLogger(__name__)

DISPATCH = "budgets.alerts.tasks.dispatch_alerts"
FIRST_REPEAT_SECONDS, LAST_REPEAT_SECONDS = 4, 300


class Waker:
    """New work gets a message at once. Work that stays undone, as when no worker runs, gets ever fewer."""

    def __init__(self) -> None:
        self.work: object = None
        self.repeat_at, self.pause = 0.0, FIRST_REPEAT_SECONDS

    def should_wake(self, work: object, now: float) -> bool:
        if work == self.work and now < self.repeat_at:
            return False
        self.pause = min(2 * self.pause, LAST_REPEAT_SECONDS) if work == self.work else FIRST_REPEAT_SECONDS
        self.work, self.repeat_at = work, now + self.pause
        return work is not None


class Scheduler(PersistentScheduler):
    waker = Waker()

    def apply_entry(self, entry: ScheduleEntry, producer: Any = None) -> None:
        if entry.task != DISPATCH or self._alerts_need_a_worker():
            super().apply_entry(entry, producer)

    def _alerts_need_a_worker(self) -> bool:
        try:
            return self.waker.should_wake(oldest_work(), time.monotonic())
        except Error as error:
            logger.warning("Cannot look for alerts: %s", error)
            connection.close()
            return False
