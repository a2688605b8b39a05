from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError

from budgets.ledger.pruning import prune


class Command(BaseCommand):
    help = "Deletes calls and entries older than AGENTBILL_RETENTION_DAYS now. The worker does it every hour."

    def handle(self, *args: Any, **options: Any) -> str:
        if not settings.RETENTION_DAYS:
            raise CommandError("AGENTBILL_RETENTION_DAYS is not set, so everything is kept.")
        calls, entries = prune(settings.RETENTION_DAYS)
        return f"Calls pruned: {calls:,}. Entries pruned: {entries:,}."
