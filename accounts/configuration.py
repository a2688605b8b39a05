from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction
from django.db.models import F

from accounts.models import Account


@contextmanager
def configuration_change(account_id: int) -> Iterator[None]:
    """The transaction for changing anything that servers cache: keys, credentials, profiles, policies.

    It locks the account first, as the ledger does, so changes take turns with each other and with spending. The
    next call in every process sees the change.
    """
    with transaction.atomic():
        Account.objects.filter(pk=account_id).update(generation=F("generation") + 1)
        yield
