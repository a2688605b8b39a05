"""Runs a command as if nothing stood between it and the shell. It shares our terminal and process group."""

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import NoReturn

PASSED_ON = ("SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2")


class Supervisor:
    """From its creation signals wait in line, so none can end this process while a run is open."""

    def __init__(self) -> None:
        self._watched = {signal.SIGCHLD, *(signal.Signals[name] for name in PASSED_ON)}
        # Without a handler, some systems discard it.
        signal.signal(signal.SIGCHLD, lambda number, frame: None)
        self._first_mask = signal.pthread_sigmask(signal.SIG_BLOCK, self._watched)

    def run(self, command: Sequence[str], env: Mapping[str, str], started: Callable[[], None]) -> int:
        """The exit status, or minus the signal that ended the command. Threads may start once `started` is called."""
        if early := signal.sigpending() & self._watched - {signal.SIGCHLD}:
            return -int(min(early))
        child = subprocess.Popen(command, env=env, close_fds=False, preexec_fn=self._restore_signals)
        started()
        while (status := child.poll()) is None:
            number, was_typed = self._next_signal()
            # The terminal has sent Ctrl-C to the command itself, and a second one often means "quit at once".
            if number != signal.SIGCHLD and not (was_typed and number in (signal.SIGINT, signal.SIGQUIT)):
                child.send_signal(number)
        return status

    def _restore_signals(self) -> None:
        signal.pthread_sigmask(signal.SIG_SETMASK, self._first_mask)

    def _next_signal(self) -> tuple[int, bool]:
        if sys.platform == "darwin":
            # macOS does not say who sent it.
            return signal.sigwait(self._watched), _is_in_foreground()
        else:  # noqa: RET505 (type checkers follow the platform only through else)
            info = signal.sigwaitinfo(self._watched)
            return info.si_signo, info.si_code > 0


def _is_in_foreground() -> bool:
    with contextlib.suppress(OSError), open("/dev/tty") as terminal:  # noqa: PTH123
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


def exit_as(status: int) -> NoReturn:
    """Dies of the signal that ended the command, because a shell stops a loop on that and not on status 130."""
    if status < 0:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [-status])
        signal.raise_signal(-status)
    sys.exit(128 - status if status < 0 else status)
