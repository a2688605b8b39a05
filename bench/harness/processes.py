"""Starts, watches and ends the processes of a benchmark. Linux only, since it reads /proc."""

import os
import resource
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

ROOT = Path(__file__).parents[2]
START_SECONDS = 180
STOP_SECONDS = 5
IN_NAMESPACE = "AGENTBILL_BENCH_IN_NAMESPACE"


class Failed(Exception):
    """A wrong answer or a ledger that differs. The figures of such a run mean nothing."""


def require(*programs: str) -> None:
    if missing := [program for program in programs if not shutil.which(program)]:
        sys.exit(f"Install {', '.join(missing)} first.")


def enter_loopback_namespace() -> None:
    """Starts this command again with no network but loopback. Some peers listen on every address, or call home."""
    if IN_NAMESPACE not in os.environ:
        require("unshare", "ip")
        as_user = ["--map-current-user", "--keep-caps"] if os.geteuid() else []
        command = ["unshare", "--net", *as_user, sys.executable, *sys.orig_argv[1:]]
        os.execvpe("unshare", command, {**os.environ, IN_NAMESPACE: "1"})
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


@contextmanager
def workspace() -> Iterator[tuple[ExitStack, Path]]:
    """A scratch folder, and a stack that ends everything started in it, also on Ctrl-C and SIGTERM."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    try:
        with tempfile.TemporaryDirectory(prefix="agentbill-bench-") as folder, ExitStack() as stack:
            yield stack, Path(folder)
    except Failed as failure:
        sys.exit(f"FAILED: {failure}")


def environment(**settings: str) -> dict[str, str]:
    """No key, proxy or setting of the person who runs the benchmark reaches a server."""
    return {"PATH": os.environ["PATH"], "LANG": "C.UTF-8", **settings}


def wait_until(check: Callable[[], object], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not check():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


class Process:
    """A server and its children, in a process group of their own."""

    def __init__(self, stack: ExitStack, command: Sequence[str | Path], folder: Path, env: dict[str, str]) -> None:
        self._log = stack.enter_context(tempfile.TemporaryFile("a+", errors="replace"))  # noqa: SIM115
        self._popen = subprocess.Popen(
            command, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=self._log, stderr=self._log, process_group=0
        )
        stack.callback(self.stop)

    def output(self) -> str:
        self._log.seek(0)
        return self._log.read()

    def wait_for(self, check: Callable[[], object]) -> None:
        if not wait_until(lambda: self._popen.poll() is not None or check(), START_SECONDS) or not check():
            raise Failed(f"{self._popen.args!r} did not start:\n{self.output()[-3000:]}")

    def wait_for_port(self, port: int) -> None:
        def accepts() -> bool:
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        self.wait_for(accepts)

    def stop(self) -> None:
        self._popen.terminate()
        try:
            with suppress(subprocess.TimeoutExpired):
                self._popen.wait(STOP_SECONDS)
        finally:
            if self._popen.poll() is None:
                os.killpg(self._popen.pid, signal.SIGKILL)
                self._popen.wait()

    def _members(self, file: str) -> Iterator[str]:
        for folder in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if os.getpgid(int(folder.name)) == self._popen.pid:
                    yield (folder / file).read_text()

    def cpu_seconds(self) -> float:
        """User and system time of the whole group."""
        ticks = sum(int(field) for stat in self._members("stat") for field in stat.rpartition(")")[2].split()[11:13])
        return ticks / os.sysconf("SC_CLK_TCK")

    def peak_megabytes(self) -> float:
        """The resident memory of its largest process, at that process's peak."""
        lines = (line for status in self._members("status") for line in status.splitlines())
        return max(int(line.split()[1]) for line in lines if line.startswith("VmHWM:")) / 1024
