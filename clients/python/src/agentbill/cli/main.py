import argparse
import json
import os
import re
import sys
from decimal import Decimal

from agentbill.cli.process import exit_as
from agentbill.cli.receipt import receipt
from agentbill.cli.run import run, say
from agentbill.client import AgentBillClient
from agentbill.errors import AgentBillError

# As with env and timeout, this tells our own failure from the command's.
NOT_STARTED = 125


def micros(typed: str) -> int:
    dollars = typed.strip().removeprefix("$")
    if not re.fullmatch(r"[0-9]{1,9}\.?|[0-9]{0,9}\.[0-9]{1,6}", dollars) or not Decimal(dollars):
        raise argparse.ArgumentTypeError(
            "give dollars above zero, such as 2.50, with no comma and at most six decimals"
        )
    return int(Decimal(dollars) * 1_000_000)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="agentbill",
        description="Cap what a command spends on models.",
        epilog="The key comes from AGENTBILL_API_KEY, and the server's address from AGENTBILL_BASE_URL.",
    )
    actions = parser.add_subparsers(dest="action", required=True)

    profile = os.environ.get("AGENTBILL_PROFILE")
    running = actions.add_parser(
        "run", help="run a command under a cap", usage="%(prog)s --profile ID [--cap USD] [options] -- COMMAND ..."
    )
    running.add_argument("--profile", metavar="ID", default=profile, required=not profile, help="the model profile")
    running.add_argument("--cap", metavar="USD", type=micros, help="the run's ceiling (default: the profile's)")
    running.add_argument("--ref", help="a name for the run (default: a new one)")
    running.add_argument("--agent", metavar="LABEL", help="the agent's label (default: the command's name)")
    running.add_argument("--keep", metavar="NAME", action="append", default=[], help="pass on a withheld variable")
    running.add_argument(
        "--ttl", metavar="SECONDS", type=int, default=3600, help="how long the run outlives a killed agentbill (3600)"
    )
    running.add_argument("command", nargs=argparse.REMAINDER, help="the command and its arguments")

    own = os.environ.get("AGENTBILL_TASK_REF")
    status = actions.add_parser("status", help="show what a run has spent")
    status.add_argument("ref", nargs="?" if own else None, default=own, help="the run (inside one: its own)")
    status.add_argument("--json", action="store_true", help="print the server's answer")
    return parser


def main() -> None:
    parser = _parser()
    options = parser.parse_args()
    if options.action == "run":
        options.command = options.command[options.command[:1] == ["--"] :]
        if not options.command:
            parser.error("give the command after --, as in: agentbill run --profile ID --cap 2.50 -- claude")
        if os.name != "posix":
            parser.error("run needs Linux, macOS or WSL")
    try:
        with AgentBillClient() as client:
            if options.action == "run":
                exit_as(run(client, options))
            task = client.get_task(options.ref)
            print(json.dumps(task.body, indent=2) if options.json else receipt(task, client.settings.base_url))
    except AgentBillError as error:
        say(f"agentbill: {error}")
        sys.exit(NOT_STARTED if options.action == "run" else 1)
