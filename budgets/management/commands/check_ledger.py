from typing import Any

from django.core.management import BaseCommand, CommandError

from accounts.models import Account
from budgets.ledger.check import differences


class Command(BaseCommand):
    help = "Recomputes every budget's counters from the ledger's entries, and fails on a difference."

    def handle(self, *args: Any, **options: Any) -> str:
        account_ids = list(Account.objects.values_list("pk", flat=True))
        found = [line for account_id in account_ids for line in differences(account_id)]
        if found:
            raise CommandError("\n".join(["The ledger does not add up.", *found]))
        return f"Every counter equals its entries. Accounts checked: {len(account_ids)}."
