"""`agentbill run`: a command inside a run of its own."""

import argparse
import contextlib
import os
import sys
import threading
import time
from pathlib import Path

from agentbill.answers import Lease
from agentbill.cli import environment
from agentbill.cli.process import Supervisor
from agentbill.cli.receipt import receipt, run_url
from agentbill.client import AgentBillClient
from agentbill.errors import AgentBillError, AuthenticationError

CANNOT_EXECUTE, NOT_FOUND = 126, 127
SETTLING_SECONDS = 2


def say(text: str) -> None:
    # After a hang-up there is no terminal to write to, and the run must be closed all the same.
    with contextlib.suppress(OSError):
        print(text, file=sys.stderr, flush=True)


def run(client: AgentBillClient, options: argparse.Namespace) -> int:
    supervisor = Supervisor()
    lease = client.spawn(
        profile_id=options.profile,
        max_cost_micros=options.cap,
        task_ref=options.ref,
        agent_id=options.agent or Path(options.command[0]).name[:128] or None,
        ttl_seconds=options.ttl,
    )
    base_url, finished = client.settings.base_url, threading.Event()
    heartbeat = threading.Thread(target=_keep_alive, args=(lease, base_url, options.ttl, finished), daemon=True)
    try:
        command = environment.command_line(options.command, lease, base_url)
        return supervisor.run(command, _variables(lease, base_url, options), heartbeat.start)
    except OSError as error:
        say(f"agentbill: cannot start {options.command[0]}: {error.strerror}")
        return NOT_FOUND if isinstance(error, FileNotFoundError) else CANNOT_EXECUTE
    finally:
        finished.set()
        _close(client, lease)


def _variables(lease: Lease, base_url: str, options: argparse.Namespace) -> dict[str, str]:
    given = environment.lease_variables(lease, base_url, options.command[0])
    withheld = environment.withheld(os.environ, options.keep)
    if missing := sorted(withheld - given.keys() - {"ANTHROPIC_API_KEY"}):
        say(f"agentbill: withheld from the command (see --keep): {', '.join(missing)}")
    inherited = {name: value for name, value in os.environ.items() if name not in withheld}
    return inherited | environment.proxy_exemption(inherited, base_url) | given


def _keep_alive(lease: Lease, base_url: str, ttl_seconds: int, finished: threading.Event) -> None:
    with AgentBillClient(lease.lease_token, base_url=base_url) as client:
        while not finished.wait(min(ttl_seconds / 4, 60)):
            try:
                client.current_run()
            except AuthenticationError as error:
                if not finished.is_set():
                    say(f"agentbill: {error}")
                return
            except AgentBillError:
                continue


def _close(client: AgentBillClient, lease: Lease) -> None:
    base_url = client.settings.base_url
    try:
        client.close_run(lease.task_ref)
        # The last model call may settle a moment after its answer was delivered.
        deadline = time.monotonic() + SETTLING_SECONDS
        while (task := client.get_task(lease.task_ref)).reserved_units and time.monotonic() < deadline:
            time.sleep(0.1)
        say(receipt(task, base_url))
    except AgentBillError as error:
        say(f"agentbill: no receipt. {error}")
        say(f"If it is still open, the run will end by itself: {run_url(base_url, lease.task_ref)}")
