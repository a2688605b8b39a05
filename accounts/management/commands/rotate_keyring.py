from typing import Any

from django.core.management import CommandError, CommandParser

from accounts.audit import COMMAND_LINE, audit_record
from accounts.keyring import keyring_add_key, keyring_load, keyring_problem, keyring_reencrypt
from accounts.management.base import ServiceCommand


class Command(ServiceCommand):
    help = "Re-encrypts every stored secret under the keyring's active key. If it is interrupted, run it again."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--new-key", action="store_true", help="First add a new active key to the keyring file.")

    def handle(self, *args: Any, new_key: bool, **options: Any) -> str:
        if new_key:
            self.stdout.write(f"Added key version {keyring_add_key()}. Back up the keyring file.")
        version, moved = keyring_load().active_version, 0
        for row, opened in keyring_reencrypt():
            moved += opened
            self.stdout.write(f"{'Re-encrypted' if opened else 'Cannot decrypt'} {row.pk}")
            self.stdout.flush()
        audit_record(
            account_id=None,
            actor=COMMAND_LINE,
            action="keyring.rotated",
            subject_type="keyring",
            subject_id=str(version),
            details={"secrets": moved},
        )
        if problem := keyring_problem():
            raise CommandError(problem)
        return f"{moved} re-encrypted. Every secret is under key version {version}; keep older keys for your backups."
