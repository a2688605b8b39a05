"""The ceiling API beside plain Django views that do one durable transaction for each request."""

import argparse
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import httpx

from bench.harness.agentbill import DATABASES, AgentBill, answers, http_client, new_database
from bench.harness.load import run_load
from bench.harness.processes import ROOT, Failed, Process, environment, require, workspace
from bench.harness.tables import figure, print_table, progress, verdict
from tests.support.postgres import free_port

WORKLOADS = {
    "preflight": "Preflights on one run",
    "hot-run": "Preflight and record, one run",
    "many-runs": "Preflight and record, 10,000 runs",
}
# As in load.lua.
RUNS, HELD_UNITS, RECORDED_UNITS = 10_000, 10, 7
# The baseline is served in each of these ways for a moment, and then measured in the fastest.
WAYS = {"WSGI, 1 thread": ("wsgi", 1), "WSGI, 4 threads": ("wsgi", 4), "ASGI": ("asginl", 1)}
TRIAL_SECONDS = 1
MUST, AIM = 10, 20


@dataclass(frozen=True)
class Server:
    name: str
    url: str
    http: httpx.Client
    headers: dict[str, str]

    def totals(self) -> tuple[int, int]:
        totals = self.http.get("/budget?customer_id=default", headers=self.headers).raise_for_status().json()
        return totals["used"], totals["reserved"]

    def rate(self, workload: str, connections: int, seconds: float) -> float:
        used, reserved = self.totals()
        load = run_load(self.url, workload, headers=self.headers, connections=connections, seconds=seconds)
        still_held = load.answers - 2 * load.records
        expected = (used + load.records * RECORDED_UNITS, reserved + still_held * HELD_UNITS)
        if self.totals() != expected:
            raise Failed(f"{self.name}: used and reserved are {self.totals()}, but the answers make them {expected}.")
        progress(f"  {self.name}: {figure(load.rate)} a second, median {figure(load.median_ms)} ms")
        return load.rate


def start_baseline(stack: ExitStack, folder: Path, database_url: str, way: str) -> Server:
    (interface, threads), port = WAYS[way], free_port()
    settings = {"DJANGO_SETTINGS_MODULE": "bench.baseline.settings", "DATABASE_URL": database_url}
    env = environment(PYTHONPATH=str(ROOT), INTERFACE=interface, **settings)
    subprocess.run([sys.executable, "-m", "django", "migrate", "--run-syncdb", "-v0"], cwd=folder, env=env, check=True)
    kind = interface[:4]
    command = [sys.executable, "-m", "granian", "--host=127.0.0.1", f"--port={port}", f"--interface={interface}"]
    command += [f"--blocking-threads={threads}", "--factory", f"django.core.{kind}:get_{kind}_application"]
    url = f"http://127.0.0.1:{port}"
    process, http = Process(stack, command, folder, env), stack.enter_context(http_client(url))
    process.wait_for(lambda: answers(http, f"/open-runs/{RUNS}"))
    return Server(f"Django ({way})", url, http, {})


def measure(database: str, options: argparse.Namespace) -> dict[str, dict[str, float]]:
    """For each workload, the median rate of each server: ours first."""
    results = {}
    with workspace() as (stack, folder):
        agentbill = AgentBill(stack, folder / "home", new_database(stack, database))
        ours = Server("AgentBill", agentbill.url, agentbill.http, agentbill.headers)
        run_load(ours.url, "open-runs", headers=ours.headers, connections=options.connections, requests=RUNS)
        baselines = []
        if not options.no_baseline:
            database_url = new_database(stack, database)
            baselines = [start_baseline(stack, folder, database_url, way) for way in WAYS]
        for workload in options.workloads:
            progress(f"{WORKLOADS[workload]}, {database}: warming up")
            trial = (workload, options.connections, min(options.seconds, TRIAL_SECONDS))
            ours.rate(*trial)
            servers = [ours, *sorted(baselines, key=lambda baseline: baseline.rate(*trial))[-1:]]
            progress(f"{WORKLOADS[workload]}, {database}")
            rates: dict[str, list[float]] = {server.name: [] for server in servers}
            for server in servers * options.rounds:
                rates[server.name].append(server.rate(workload, options.connections, options.seconds))
            results[workload] = {name: median(found) for name, found in rates.items()}
        agentbill.command("check_ledger")
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=3, help="of each round")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--databases", nargs="+", choices=DATABASES, default=DATABASES)
    parser.add_argument("--connections", type=int, default=64)
    parser.add_argument("--no-baseline", action="store_true", help="measure only AgentBill")
    options = parser.parse_args()
    require("wrk")

    results = {database: measure(database, options) for database in options.databases}
    rows = []
    for database, by_workload in results.items():
        for workload, rates in by_workload.items():
            (_, ours), *baseline = rates.items()
            against = [""] * 4
            for name, rate in baseline:
                against = [figure(rate), name, f"{ours / rate:.1f}x", verdict(ours / rate, must=MUST, aim=AIM)]
            share = ""
            if database != "sqlite" and "sqlite" in results:
                ratio = ours / results["sqlite"][workload]["AgentBill"]
                share = f"{ratio:.2f}x, {verdict(ratio, must=0.5, aim=1)}"
            rows.append([f"{WORKLOADS[workload]}, {database}", figure(ours), *against, share])
    goals = [f"Must {MUST}x, aim {AIM}x", "Of SQLite (must 0.5x)"]
    print_table(["Calls a second", "AgentBill", "Baseline", "Served as", "Ratio", *goals], rows)
    print("\nEvery answer was a success, and every ledger agrees with the answers.")


if __name__ == "__main__":
    main()
