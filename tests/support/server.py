"""`agentbill-server serve` as a real process on loopback."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx

from tests.support.postgres import free_port

COMMAND = str(Path(sys.executable).with_name("agentbill-server"))


def eventually(check, seconds=30):
    """Waits until `check()` is true, and gives its value."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return value


class Server:
    """It inherits this process's data folder and database unless `env` says otherwise."""

    def __init__(self, *arguments, **env):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.arguments = arguments
        self.env = {**os.environ, **{name: str(value) for name, value in env.items()}}
        self.log = tempfile.TemporaryFile("a+")  # noqa: SIM115

    def start(self):
        command = [COMMAND, "serve", "--port", str(self.port), *self.arguments]
        self.process = subprocess.Popen(command, env=self.env, stdout=self.log, stderr=self.log)
        eventually(self._answers, seconds=90)
        return self

    def _answers(self):
        assert self.process.poll() is None, self.output()
        with contextlib.suppress(httpx.TransportError):
            return httpx.get(f"{self.url}/static/icon.svg", verify=False).status_code == 200

    def output(self):
        self.log.seek(0)
        return self.log.read()

    def children(self):
        """The command line of each process that `serve` has started, by process id."""
        listing = subprocess.run(["ps", "-A", "-ww", "-o", "ppid=,pid=,args="], capture_output=True, text=True).stdout
        rows = [line.split(None, 2) for line in listing.splitlines()]
        return {int(pid): command for parent, pid, command in rows if int(parent) == self.process.pid}

    def kill(self):
        """SIGKILL for every one of its processes, as a power cut would."""
        for pid in [*self.children(), self.process.pid]:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.process.wait()

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def command(self, *arguments):
        return subprocess.run([COMMAND, *arguments], env=self.env, capture_output=True, text=True)
