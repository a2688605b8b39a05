from typing import Any

from django.core.management import CommandParser

from accounts import members
from accounts.audit import COMMAND_LINE
from accounts.management.base import ServiceCommand


class Command(ServiceCommand):
    help = "Lets someone use the support admin at /admin/. A new address gets a link that sets its password."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("email")
        parser.add_argument("--remove", action="store_true", help="Take the access away instead.")

    def handle(self, *args: Any, email: str, remove: bool, **options: Any) -> None:
        member = members.staff_set(actor=COMMAND_LINE, email=email, is_staff=not remove)
        self.stdout.write(f"{member.email} can {'no longer' if remove else 'now'} use /admin/.")
        if not remove and member.account:
            self.stdout.write(f"This is an existing {member.role} of the account {member.account}.")
        if not remove and not member.has_usable_password():
            self.stdout.write(f"Set a password at {members.recovery_link_issue(actor=COMMAND_LINE, member=member)}")
