from typing import Any

from django.core.management import CommandParser

from accounts import members
from accounts.audit import COMMAND_LINE
from accounts.management.base import ServiceCommand
from accounts.two_factor.services import two_factor_turn_off


class Command(ServiceCommand):
    help = "Turns off two-factor sign-in for a member who has lost both their authenticator and their recovery codes."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("email")

    def handle(self, *args: Any, email: str, **options: Any) -> str:
        member = members.member_get(email=email)
        two_factor_turn_off(actor=COMMAND_LINE, member=member)
        return f"{member} can now sign in without a code."
