"""Runs wrk with one of the workloads in load.lua, and fails unless every answer was a success."""

import json
import math
import secrets
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from bench.harness.processes import Failed

SCRIPT = Path(__file__).with_name("load.lua")
# For the answers that are still owed when the time is up.
DRAIN_SECONDS = 240


@dataclass(frozen=True)
class Load:
    # Of the answers, those that were to records.
    answers: int
    records: int
    seconds: float
    median_ms: float
    p99_ms: float
    slowest_ms: float

    @property
    def rate(self) -> float:
        """Calls a second. A preflight and its record are one call."""
        return self.answers / (2 if self.records else 1) / self.seconds


def run_load(
    url: str,
    workload: str,
    *,
    headers: Mapping[str, str],
    connections: int,
    seconds: float = DRAIN_SECONDS,
    requests: int = 0,
    model: str = "",
) -> Load:
    """Sends for `seconds`, or until `requests` are sent, then waits for every answer. That wait is in the rate."""
    patience = f"{math.ceil(seconds) + DRAIN_SECONDS}s"
    command = ["wrk", "-t1", f"-c{connections}", f"-d{patience}", f"--timeout={patience}", f"--script={SCRIPT}"]
    command += [f"--header={name}: {value}" for name, value in {"Content-Type": "application/json", **headers}.items()]
    command += [url, "--", workload, str(seconds), str(requests), str(connections), secrets.token_hex(4), model]
    finished = subprocess.run(command, capture_output=True, text=True, errors="replace")
    _, found, figures = finished.stdout.rpartition("FIGURES ")
    if not found or finished.stderr:
        raise Failed(f"{workload} on {url}: {finished.stderr or finished.stdout}")
    return Load(**json.loads(figures))
