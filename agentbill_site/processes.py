"""Keeps the processes of `serve` alive together, and ends them together."""

import logging
import os
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

logger = logging.getLogger(__name__)

SERVE_PID = "AGENTBILL_SERVE_PID"
RESTART_DELAY_SECONDS = 2
STOP_TIMEOUT_SECONDS = 10


def end_with_serve() -> None:
    """Exit as soon as `serve` is gone. After a SIGKILL an orphan would keep the port or take jobs."""
    serve_pid = os.environ.get(SERVE_PID)

    def watch() -> None:
        while str(os.getppid()) == serve_pid:
            time.sleep(0.1)
        os._exit(1)

    if serve_pid:
        threading.Thread(target=watch, name="end-with-serve", daemon=True).start()


@contextmanager
def supervised(commands: dict[str, list[str]]) -> Iterator[None]:
    """Runs each command for the length of the block, starting it again whenever it ends."""
    stopping = threading.Event()
    threads = [threading.Thread(target=_keep_running, args=(*named, stopping)) for named in commands.items()]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stopping.set()
        for thread in threads:
            thread.join()


def _keep_running(name: str, command: list[str], stopping: threading.Event) -> None:
    while True:
        # In a session of its own, Ctrl-C reaches it only through us, and only once.
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)
        while process.poll() is None:
            if stopping.wait(0.2):
                _stop(process)
                return
        if stopping.wait(RESTART_DELAY_SECONDS):
            return
        logger.warning("The %s ended with status %s; starting it again.", name, process.returncode)


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(STOP_TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
