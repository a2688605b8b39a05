import multiprocessing
import os
import socket
import sys
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError, CommandParser, call_command
from django.db import OperationalError, connection
from granian import Granian
from granian.constants import Interfaces
from granian.log import LogLevels

from accounts import members
from accounts.errors import Problem
from agentbill_site import environment
from agentbill_site.processes import SERVE_PID, supervised

CELERY = [sys.executable, "-m", "celery", "--quiet", "--app", "agentbill_site.celery"]
JOBS = {
    # Jobs wait on the network, so threads do, at a fraction of the memory of processes.
    "Celery worker": [*CELERY, "worker", "--pool", "threads", "--concurrency", "8", "--without-mingle"],
    "Celery beat": [*CELERY, "beat"],
}
DRAIN_SECONDS = 30


class Command(BaseCommand):
    help = "Migrates the database, then serves the dashboard and the APIs and runs the background jobs."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--host", default="127.0.0.1")
        parser.add_argument("--port", type=int, default=8000)
        parser.add_argument("--workers", type=int, default=1, help="Web processes.")
        parser.add_argument("--no-jobs", action="store_true", help="Start no Celery worker or beat.")

    def handle(self, *args: Any, host: str, port: int, workers: int, no_jobs: bool, **options: Any) -> None:
        if workers < 1:
            raise CommandError("--workers must be at least 1.")
        address = free_address(host, port)
        if not environment.text("AGENTBILL_PUBLIC_URL"):
            shown = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
            settings.PUBLIC_URL = os.environ["AGENTBILL_PUBLIC_URL"] = f"http://{shown}:{port}"
        try:
            call_command("migrate", verbosity=0)
        except OperationalError as error:
            raise CommandError(f"Cannot use the database: {error}") from None
        self.stdout.write(f"AgentBill is at {settings.PUBLIC_URL} and keeps its data in {settings.HOME}")
        self.set_up_first_owner()
        self.stdout.flush()
        connection.close()

        os.environ[SERVE_PID] = str(os.getpid())
        # A forked worker would inherit this process's threads and database state.
        multiprocessing.set_start_method("spawn", force=True)
        server = Granian(
            "agentbill_site.asgi:application",
            address=address,
            port=port,
            interface=Interfaces.ASGI,
            workers=workers,
            websockets=False,
            backlog=4096,
            respawn_failed_workers=True,
            workers_kill_timeout=DRAIN_SECONDS,
            log_level=LogLevels.warning,
        )
        with supervised({} if no_jobs else JOBS):
            server.serve()

    def set_up_first_owner(self) -> None:
        if not members.first_owner_is_missing():
            return
        email, password = environment.text("AGENTBILL_ADMIN_EMAIL"), os.environ.get("AGENTBILL_ADMIN_PASSWORD", "")
        if not email and not password:
            self.stdout.write(f"Create the first owner with this one-time link:\n\n    {members.first_owner_link()}\n")
            return
        try:
            members.first_owner_create(email=email, password=password)
        except Problem as problem:
            raise CommandError(f"AGENTBILL_ADMIN_EMAIL and AGENTBILL_ADMIN_PASSWORD: {problem}") from None


def free_address(host: str, port: int) -> str:
    """The host's IP address. Granian shares a port that another Granian holds, so a clash is found here."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        socket.create_server((host, port), family=family).close()
    except (OSError, OverflowError) as error:
        raise CommandError(f"Cannot listen on {host} port {port}: {error}") from None
    return str(address[0])
