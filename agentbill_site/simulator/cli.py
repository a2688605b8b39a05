"""The simulator as a process: `agentbill-server simulator`, or `python -m agentbill_site.simulator`."""

import argparse
import signal
import threading
from pathlib import Path

from agentbill_site.simulator.dialects import DIALECTS
from agentbill_site.simulator.server import Simulator

DESCRIPTION = "Serves simulated model providers on loopback, and prints the settings that point AgentBill at them."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=int, default=0, help=f"the first of {len(DIALECTS)} ports (default: any free)")
    parser.add_argument("--models", type=Path, help="a model list in OpenRouter's format, for the built-in one")
    parser.add_argument("--log-limit", type=int, default=1000, help="how many requests to remember (default: 1000)")


def run(*, port: int, models: Path | None, log_limit: int) -> None:
    stopped = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopped.set())
    try:
        simulator = Simulator(port=port, log_limit=log_limit)
        if models:
            simulator.set_models("openrouter", models)
        simulator.start()
    except (OSError, OverflowError, ValueError) as error:
        raise SystemExit(f"The simulator cannot start: {error}") from None
    for name, value in simulator.env.items():
        print(f"{name}={value}", flush=True)
    stopped.wait()
    simulator.stop()


def main() -> None:
    parser = argparse.ArgumentParser(description=DESCRIPTION)
    add_arguments(parser)
    run(**vars(parser.parse_args()))
