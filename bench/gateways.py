"""Our gateway and its peers in turn, one process each, against the same mock provider."""

import argparse
import time
from collections import defaultdict
from contextlib import ExitStack
from itertools import product
from pathlib import Path
from statistics import median

from bench.harness import peers
from bench.harness.agentbill import INPUT_PRICE, OUTPUT_PRICE, AgentBill, http_client, new_database
from bench.harness.load import Load, run_load
from bench.harness.peers import CHAT, MODEL, Target
from bench.harness.processes import (
    Failed,
    Process,
    enter_loopback_namespace,
    environment,
    require,
    wait_until,
    workspace,
)
from bench.harness.tables import figure, print_table, progress, verdict
from tests.support.postgres import free_port

TARGETS = {
    "mock": "The mock alone",
    "sqlite": "AgentBill, SQLite",
    "postgresql": "AgentBill, PostgreSQL",
    "portkey": "Portkey",
    "tensorzero": "TensorZero, cost limit",
    "tensorzero-free": "TensorZero, no limit",
    "litellm": "LiteLLM",
}
RATES = ("small", "stream", "agent")
WORKLOADS = (*RATES, "latency", "open")
MEASURES = {
    "small": "Small /s",
    "stream": "Stream /s",
    "agent": "Agent /s",
    "latency": "Added ms",
    "open": "CPU µs/event",
    "most_open": "Open at once",
    "memory": "Peak MB",
}
# A measure, the rivals of which the best counts, and how many times better we must be and aim to be.
GOALS: list[tuple[str, tuple[str, ...], float, float | None]] = [
    ("stream", ("portkey", "tensorzero"), 2, 3),
    ("agent", ("portkey", "tensorzero"), 2, 3),
    ("small", ("portkey",), 2, None),
    ("small", ("litellm",), 40, None),
    ("small", ("tensorzero",), 0, 1),
    ("latency", ("litellm",), 8, None),
    ("latency", ("portkey",), 0, 1),
    ("open", ("portkey", "tensorzero"), 1, 2),
    ("memory", ("litellm",), 2, None),
]
SLOW_EVENTS = 100
SETTLE_SECONDS = 15
WARM_UP_SECONDS = 1

# By target and measure.
Results = dict[tuple[str, str], float]


class Bench:
    def __init__(self, stack: ExitStack, folder: Path, options: argparse.Namespace) -> None:
        self.options = options
        port = free_port()
        self.provider = f"http://127.0.0.1:{port}"
        numbers = map(str, (port, INPUT_PRICE, OUTPUT_PRICE, SLOW_EVENTS))
        self.mock = Process(
            stack, ["node", Path(peers.__file__).with_name("mock.mjs"), *numbers], folder, environment()
        )
        self.mock.wait_for_port(port)
        self.bills = stack.enter_context(http_client(self.provider))
        self.targets = {name: self.start(stack, folder / name, name) for name in options.targets}
        # By target, measure and connections.
        self.samples: defaultdict[tuple[str, str, int], list[float]] = defaultdict(list)
        self.failures: dict[tuple[str, str, int], str] = {}
        self.warm: set[tuple[str, str]] = set()

    def start(self, stack: ExitStack, folder: Path, name: str) -> Target:
        progress(f"Starting {TARGETS[name]}")
        folder.mkdir(mode=0o700)
        if name == "mock":
            return Target(self.provider + CHAT, self.mock, {})
        if name == "portkey":
            return peers.start_portkey(stack, folder, self.provider)
        if name == "litellm":
            return peers.start_litellm(stack, folder, self.provider)
        if name.startswith("tensorzero"):
            return peers.start_tensorzero(stack, folder, self.provider, with_limit=name == "tensorzero")
        ours = AgentBill(stack, folder, new_database(stack, name), provider=self.provider)
        ours.add_profile(MODEL)
        return Target(ours.url + CHAT, ours.process, ours.headers, agentbill=ours)

    def call(
        self, target: Target, script: str, connections: int, seconds: float, requests: int = 0
    ) -> tuple[Load, int]:
        """The load, checked against the mock's bill, and the most slow streams that were open at once."""
        ours = target.agentbill
        settled, reserved, unreconciled = ours.spend() if ours else (0, 0, 0)
        self.bills.get("/bill")
        load = run_load(
            target.url,
            script,
            headers=target.headers,
            model=target.model,
            connections=connections,
            seconds=seconds,
            requests=requests,
        )
        bill = self.bills.get("/bill").json()
        if bill["calls"] != load.answers:
            raise Failed(f"{load.answers} answers, but the provider had {bill['calls']} calls.")
        expected = (settled + bill["micros"], reserved, unreconciled)
        if ours and not wait_until(lambda: ours.spend() == expected, SETTLE_SECONDS):
            raise Failed(f"Settled, reserved and unreconciled are {ours.spend()}, but the bill makes them {expected}.")
        return load, bill["most_open"]

    def measure(self, name: str, workload: str, connections: int) -> None:
        target, seconds = self.targets[name], self.options.seconds
        script = {"latency": "small", "open": "stream"}.get(workload, workload)
        if (name, script) not in self.warm:
            self.warm.add((name, script))
            self.call(target, script, 8, min(seconds, WARM_UP_SECONDS))
        if workload == "open":
            before = target.process.cpu_seconds()
            load, most_open = self.call(target, "slow-stream", connections, 60, requests=connections)
            micros = (target.process.cpu_seconds() - before) * 1e6
            self.note(name, workload, connections, micros / (load.answers * SLOW_EVENTS))
            self.note(name, "most_open", connections, most_open)
        else:
            load, _ = self.call(target, script, connections, seconds)
            self.note(name, workload, connections, load.median_ms if workload == "latency" else load.rate)

    def note(self, name: str, measure: str, connections: int, value: float) -> None:
        self.samples[name, measure, connections].append(value)
        progress(f"  {TARGETS[name]}, {measure} at {connections}: {figure(value)}")

    def wait_for_quiet(self) -> None:
        """A target that failed may still be calling the mock, on the next one's bill."""
        while self.bills.get("/bill").json()["calls"]:
            time.sleep(2)

    def run(self, workload: str) -> None:
        counts = {"latency": [1], "open": [self.options.streams]}.get(workload, self.options.connections)
        progress(workload)
        for number, connections, name in product(range(self.options.rounds), counts, self.targets):
            # LiteLLM needs many seconds to answer hundreds of connections even once.
            if (name, workload, connections) in self.failures or (name == "litellm" and number and connections > 100):
                continue
            try:
                self.measure(name, workload, connections)
            except Failed as failure:
                progress(f"  {TARGETS[name]} FAILED: {failure}")
                self.failures[name, workload, connections] = str(failure).strip().partition("\n")[0]
                self.wait_for_quiet()

    def results(self) -> Results:
        results: Results = {}
        for (name, measure, connections), values in self.samples.items():
            if (name, measure, connections) not in self.failures:
                results[name, measure] = max(median(values), results.get((name, measure), 0))
        mocks_own_ms = results.get(("mock", "latency"), 0)
        for name, target in self.targets.items():
            results[name, "memory"] = target.process.peak_megabytes()
            if (name, "latency") in results:
                results[name, "latency"] -= mocks_own_ms
            if target.agentbill:
                target.agentbill.command("check_ledger")
        return results


def comparison(
    results: Results, ours: str, measure: str, rivals: tuple[str, ...], must: float, aim: float | None
) -> list[list[str]]:
    """One row of the table of goals, or none unless every side was measured."""
    if not all(results.get((name, measure)) for name in (ours, *rivals)):
        return []
    ratios = {name: results[ours, measure] / results[name, measure] for name in rivals}
    ratio, rival = min((ratio if measure in RATES else 1 / ratio, name) for name, ratio in ratios.items())
    wanted = [f"{times}x" if times else "" for times in (must, aim)]
    outcome = verdict(ratio, must=must, aim=aim) if must or ratio >= 1 else "below the aim"
    return [[f"{MEASURES[measure]}: {TARGETS[ours]}", TARGETS[rival], f"{ratio:.2f}x", *wanted, outcome]]


def report(bench: Bench) -> None:
    results, failed = bench.results(), {key[:2] for key in bench.failures}

    def cell(name: str, measure: str) -> str:
        return ("FAILED " if (name, measure) in failed else "") + figure(results.get((name, measure)))

    rows = [[TARGETS[name], *(cell(name, measure) for measure in MEASURES)] for name in bench.targets]
    print_table(["", *MEASURES.values()], rows)
    rows = [row for goal in GOALS for row in comparison(results, "sqlite", *goal)]
    rows += [row for measure in WORKLOADS for row in comparison(results, "postgresql", measure, ("sqlite",), 0.5, 1)]
    if rows:
        print_table(["Goal", "Against", "Times better", "Must", "Aim", "Outcome"], rows)
    if bench.failures:
        lines = (
            f"\n  {TARGETS[name]}, {load} at {count}: {why}" for (name, load, count), why in bench.failures.items()
        )
        raise Failed("these are left out of the figures:" + "".join(lines))
    print("\nEvery answer was a success, and every ledger equals the mock's bill.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=2, help="of each round")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    parser.add_argument("--targets", nargs="+", choices=TARGETS, default=list(TARGETS))
    parser.add_argument("--connections", nargs="+", type=int, default=[32, 256], help="the better figure counts")
    parser.add_argument("--streams", type=int, default=1000, help="in the workload 'open'")
    options = parser.parse_args()
    if "latency" in options.workloads and "mock" not in options.targets:
        options.targets.insert(0, "mock")
    require("wrk", "node")
    for peer in ("portkey", "tensorzero", "litellm"):
        if any(name.startswith(peer) for name in options.targets):
            peers.install(peer)
    enter_loopback_namespace()
    with workspace() as (stack, folder):
        bench = Bench(stack, folder, options)
        for workload in options.workloads:
            bench.run(workload)
        report(bench)


if __name__ == "__main__":
    main()
