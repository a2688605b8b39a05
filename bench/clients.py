"""A preflight and a record through our Python client and through the published SDK, on one real server.

make bench-clients
"""

import argparse
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

PUBLISHED_PYTHON = Path(__file__).parents[1] / ".venv-sdk/bin/python"
EMAIL, PASSWORD = "bench@example.com", "only for this benchmark"
TARGET = 0.5

# The same program for both: each has its own environment, and `agentbill` is whichever is installed there.
PROGRAM = """
import os, sys, time
from agentbill import AgentBillClient

client = AgentBillClient(api_key=os.environ["KEY"], base_url=os.environ["URL"])
run, pairs = sys.argv[1], int(sys.argv[2])
for _ in range(pairs):
    started = time.perf_counter()
    client.preflight(agent_id="bench", task_ref=run, task_ceiling=10**9, estimated_units=12)
    client.record(agent_id="bench", task_ref=run, units=12)
    print((time.perf_counter() - started) * 1000)
assert client.get_task(run).used_units == 12 * pairs
"""
WARM_UP = 20


@contextmanager
def serving() -> Iterator[tuple[str, str]]:
    """A new installation with the default settings. Gives its address and an API key."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    command = [str(Path(sys.executable).with_name("agentbill-server")), "serve", "--no-jobs", "--port", str(port)]
    with (
        tempfile.TemporaryDirectory() as home,
        httpx.Client(base_url=f"{url}/dashboard/api/v1", trust_env=False) as api,
    ):
        env = {name: value for name, value in os.environ.items() if name in ("PATH", "AGENTBILL_PROVIDER_ORIGINS")}
        env |= {"AGENTBILL_HOME": home, "AGENTBILL_ADMIN_EMAIL": EMAIL, "AGENTBILL_ADMIN_PASSWORD": PASSWORD}
        with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL) as server:
            try:
                api.headers["Origin"] = url
                api.headers["x-csrf-token"] = sign_in(api, server)
                yield url, api.post("/api-keys", json={"label": "bench"}).raise_for_status().json()["data"]["apiKey"]
            finally:
                server.terminate()


def sign_in(api: httpx.Client, server: subprocess.Popen[bytes]) -> str:
    while server.poll() is None:
        with suppress(httpx.TransportError):
            session = api.post("/session", json={"email": EMAIL, "password": PASSWORD})
            return str(session.raise_for_status().json()["csrfToken"])
        time.sleep(0.2)
    raise SystemExit("The server did not start.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--pairs", type=int, default=200, help="in each round")
    parser.add_argument("--rounds", type=int, default=5, help="the clients take turns, so both meet the same load")
    arguments = parser.parse_args()
    pythons = {"agentbill-client": sys.executable, "agentbill-sdk": str(PUBLISHED_PYTHON)}
    times: dict[str, list[float]] = {name: [] for name in pythons}
    with serving() as (url, key):
        for turn in range(arguments.rounds):
            for name, python in pythons.items():
                command = [python, "-c", PROGRAM, f"{name}-{turn}", str(WARM_UP + arguments.pairs)]
                printed = subprocess.check_output(command, env={"URL": url, "KEY": key}, text=True)
                times[name] += map(float, printed.split()[WARM_UP:])

    print(f"{'Preflight and record':<22}{'pairs':>7}{'median ms':>11}{'mean ms':>9}{'p99 ms':>8}")
    for name, taken in times.items():
        median, mean, p99 = statistics.median(taken), statistics.mean(taken), statistics.quantiles(taken, n=100)[98]
        print(f"{name:<22}{len(taken):>7}{median:>11.2f}{mean:>9.2f}{p99:>8.2f}")
    ours, published = map(statistics.median, times.values())
    print(f"Ours takes {ours / published:.2f} of the time; the target is at most {TARGET}.")
    sys.exit(ours / published > TARGET)


if __name__ == "__main__":
    main()
