from typing import Any

from django.core.management import CommandParser

from accounts import members
from accounts.audit import COMMAND_LINE
from accounts.management.base import ServiceCommand


class Command(ServiceCommand):
    help = "Prints a one-time link that sets a member's password."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("email")

    def handle(self, *args: Any, email: str, **options: Any) -> str:
        return members.recovery_link_issue(actor=COMMAND_LINE, member=members.member_get(email=email))
