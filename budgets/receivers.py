"""What the packages below this one cause in the ledger."""

from typing import Any

from django.db.models.signals import post_save
from django.dispatch import receiver

from accounts.models import Account
from budgets.models import Head


@receiver(post_save, sender=Account)
def open_ledger(instance: Account, created: bool, **kwargs: Any) -> None:
    if created:
        Head.objects.create(id=instance.pk, account=instance)
