import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import httpx
from django.conf import settings
from django.core.management import BaseCommand, CommandError, CommandParser, call_command

from accounts.keys import key_create
from accounts.models import Member
from agentbill_site.demo import runaway
from agentbill_site.demo.account import create_account
from agentbill_site.demo.history import History
from agentbill_site.management.commands.serve import free_address
from agentbill_site.processes import supervised
from agentbill_site.simulator import Simulator

HOST = "127.0.0.1"
START_SECONDS = 120
SIGN_IN_SECONDS = 30
SERVE = [sys.executable, "-c", "from agentbill_site.cli import main; main()", "serve"]


class Command(BaseCommand):
    help = "Serves sample data from a throw-away folder, and stops a runaway agent. Needs no key and no network."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--port", type=int, default=8800)
        parser.add_argument("--pause", type=float, default=2, help="Seconds between the runaway agent's calls.")

    def handle(self, *args: Any, port: int, pause: float, **options: Any) -> None:
        if not settings.DEMO:
            raise CommandError("Start it as `agentbill-server demo`, which gives it a data folder of its own.")
        free_address(HOST, port)
        settings.PUBLIC_URL = url = f"http://{HOST}:{port}"
        self.say("Making a month of sample data…")
        with Simulator() as simulator:
            simulator.always(output_tokens=1500)
            settings.PROVIDER_ORIGINS = simulator.provider_origins
            os.environ.update(simulator.env)
            call_command("migrate", verbosity=0)
            owner, password = create_account()
            assert owner.account
            History(owner.account, owner).write()
            _, key = key_create(
                account=owner.account,
                actor=owner,
                label="test-fixer",
                default_run_ceiling_micros=runaway.CEILING_MICROS,
            )
            with (
                supervised({"server": [*SERVE, "--port", str(port)]}),
                httpx.Client(base_url=url, headers={"x-api-key": key}, timeout=60, trust_env=False) as gateway,
            ):
                if not wait_until(lambda: answers(gateway), START_SECONDS):
                    raise CommandError("The server did not start.")
                self.say(
                    "\nThis is a demo: the data is invented, and the providers are simulated.\n\n"
                    f"    Open      {url}/dashboard/runs\n    Email     {owner.email}\n    Password  {password}\n\n"
                    f"A runaway agent starts when you sign in, or in {SIGN_IN_SECONDS} seconds. "
                    f"Its run is named {runaway.TASK}.\n"
                )
                wait_until(Member.objects.filter(last_login__isnull=False).exists, SIGN_IN_SECONDS)
                for line in runaway.run_away(gateway, max(pause, 0)):
                    self.say(line)

    def say(self, text: str) -> None:
        self.stdout.write(text)
        self.stdout.flush()


def answers(gateway: httpx.Client) -> bool:
    with suppress(httpx.TransportError):
        return gateway.get("/v1/models").is_success
    return False


def wait_until(check: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not (is_true := check()) and time.monotonic() < deadline:
        time.sleep(0.2)
    return is_true
