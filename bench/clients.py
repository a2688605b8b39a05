"""A preflight and a record through our Python client and through the published SDK, on one real server.

make bench-clients
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from bench.harness.agentbill import AgentBill

PUBLISHED_PYTHON = Path(__file__).parents[1] / ".venv-sdk/bin/python"
TARGET = 0.5

# The same program for both: each has its own environment, and `agentbill` is whichever is installed there.
PROGRAM = """
import os, sys, time
from agentbill import AgentBillClient

client = AgentBillClient(api_key=os.environ["KEY"], base_url=os.environ["URL"])
run, pairs = sys.argv[1], int(sys.argv[2])
for _ in range(pairs):
    started, busy = time.perf_counter(), time.process_time()
    client.preflight(agent_id="bench", task_ref=run, task_ceiling=10**9, estimated_units=12)
    client.record(agent_id="bench", task_ref=run, units=12)
    print((time.perf_counter() - started) * 1000, (time.process_time() - busy) * 1000)
assert client.get_task(run).used_units == 12 * pairs
"""
WARM_UP = 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--pairs", type=int, default=200, help="in each round")
    parser.add_argument("--rounds", type=int, default=5, help="the clients take turns, so both meet the same load")
    arguments = parser.parse_args()
    pythons = {"agentbill-client": sys.executable, "agentbill-sdk": str(PUBLISHED_PYTHON)}
    times: dict[str, list[float]] = {name: [] for name in pythons}
    own_times: dict[str, list[float]] = {name: [] for name in pythons}
    with tempfile.TemporaryDirectory() as home, ExitStack() as stack:
        server = AgentBill(stack, Path(home), "")
        env = {"URL": server.url, "KEY": server.api("POST", "/api-keys", {"label": "clients"})["apiKey"]}
        for turn in range(arguments.rounds):
            for name, python in pythons.items():
                command = [python, "-c", PROGRAM, f"{name}-{turn}", str(WARM_UP + arguments.pairs)]
                printed = subprocess.check_output(command, env=env, text=True)
                figures = [float(figure) for figure in printed.split()[2 * WARM_UP :]]
                times[name] += figures[::2]
                own_times[name] += figures[1::2]

    print(f"{'Preflight and record':<22}{'pairs':>7}{'median ms':>11}{'mean ms':>9}{'p99 ms':>8}{'client CPU ms':>15}")
    for name, taken in times.items():
        median, mean, p99 = statistics.median(taken), statistics.mean(taken), statistics.quantiles(taken, n=100)[98]
        own = statistics.median(own_times[name])
        print(f"{name:<22}{len(taken):>7}{median:>11.2f}{mean:>9.2f}{p99:>8.2f}{own:>15.2f}")
    ours, published = map(statistics.median, times.values())
    print(f"Ours takes {ours / published:.2f} of the time; the target is at most {TARGET}.")
    sys.exit(ours / published > TARGET)


if __name__ == "__main__":
    main()
