"""Django's SQLite backend, with fair turns at the write lock across threads and processes.

SQLite's busy handler sleeps and tries again, so a writer that never pauses starves all others. Here a writer first
queues at a gate, waits there for the lock, and then opens the gate. Whoever has just written must queue again.
"""

import fcntl
import time
from collections.abc import Callable
from io import FileIO
from typing import Any

from django.db import OperationalError
from django.db.backends.sqlite3 import base

WRITES = ("BEGIN", "INSERT", "UPDATE", "DELETE")

TURN_SECONDS = 10
POLL_SECONDS = 0.0003


def _lock(file: FileIO, give_up_at: float) -> None:
    """It polls, because flock has no timeout and the holder may be a process that has been suspended."""
    while True:
        try:
            return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() > give_up_at:
                raise OperationalError("Another process has held the write lock for too long.") from None
            time.sleep(POLL_SECONDS)


class DatabaseWrapper(base.DatabaseWrapper):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.execute_wrappers.append(self._write_in_turn)

    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        connection = super().get_new_connection(conn_params)
        # A flock belongs to the open file, so each connection opens its own. The kernel frees it after a crash.
        self._gate = FileIO(f"{self.settings_dict['NAME']}-gate", "a")
        self._turn = FileIO(f"{self.settings_dict['NAME']}-turn", "a")
        return connection

    def _write_in_turn(self, execute: Callable[..., Any], sql: str, *args: Any) -> Any:
        if self.connection.in_transaction or not sql.startswith(WRITES):
            return execute(sql, *args)
        give_up_at = time.monotonic() + TURN_SECONDS
        _lock(self._gate, give_up_at)
        try:
            _lock(self._turn, give_up_at)
        finally:
            fcntl.flock(self._gate, fcntl.LOCK_UN)
        try:
            return execute(sql, *args)
        finally:
            self._end_turn()

    def _end_turn(self) -> None:
        if self.connection is not None and not self.connection.in_transaction:
            fcntl.flock(self._turn, fcntl.LOCK_UN)

    def commit(self) -> None:
        super().commit()
        self._end_turn()

    def rollback(self) -> None:
        super().rollback()
        self._end_turn()

    def close(self) -> None:
        was_open = self.connection is not None
        super().close()
        if was_open:
            self._gate.close()
            self._turn.close()
