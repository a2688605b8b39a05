from typing import Any

from django.core.management import BaseCommand, CommandParser

from agentbill_site.simulator import cli


class Command(BaseCommand):
    help = cli.DESCRIPTION
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        cli.add_arguments(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        cli.run(port=options["port"], models=options["models"], log_limit=options["log_limit"])
