"""Keeps sending the records that a hold could not deliver itself."""

import atexit
import logging
import os
import threading
import time
from collections import deque
from collections.abc import Callable

from agentbill.errors import AgentBillError, UnavailableError
from agentbill.exchange import Steps
from agentbill.transport import Transport

logger = logging.getLogger("agentbill")

PAUSE_SECONDS = 1


class Outbox:
    """It stays small by itself: while the server is away, no new call is approved."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._process = os.getpid()
        self._waiting: deque[Callable[[], Steps[object]]] = deque()
        self._sending = threading.Lock()
        self._changing = threading.Lock()
        self._is_running = False

    def add(self, delivery: Callable[[], Steps[object]]) -> None:
        """`delivery` may be run many times, so its idempotency key must be fixed."""
        if self._process != os.getpid():
            self._start_afresh()
        with self._changing:
            self._waiting.append(delivery)
            if not self._is_running:
                self._is_running = True
                atexit.register(self._last_try)
                threading.Thread(target=self._keep_trying, name="agentbill-outbox", daemon=True).start()

    def flush(self) -> None:
        if self._process != os.getpid():
            self._start_afresh()
        with self._sending:
            while self._waiting:
                try:
                    self._transport.run(self._waiting[0]())
                except UnavailableError:
                    return
                except AgentBillError as error:
                    logger.error("AgentBill answered a delayed record with an error: %s", error)
                self._waiting.popleft()

    def _keep_trying(self) -> None:
        while True:
            self.flush()
            with self._changing:
                if not self._waiting:
                    self._is_running = False
                    atexit.unregister(self._last_try)
                    return
            time.sleep(PAUSE_SECONDS)

    def _last_try(self) -> None:
        self.flush()
        if self._waiting:
            logger.error("Exiting with %d record(s) that never reached AgentBill.", len(self._waiting))
