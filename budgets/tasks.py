from celery import shared_task
from django.conf import settings

from accounts.clock import now_ms
from budgets.ledger.batch import bring_up_to_date
from budgets.ledger.pruning import prune
from budgets.models import Head


@shared_task
def expire_holds() -> None:
    """Only tidies: every decision and every page expires what is due by itself."""
    for account_id in Head.objects.filter(next_expiry_ms__lte=now_ms()).values_list("pk", flat=True):
        bring_up_to_date(account_id)


@shared_task
def prune_ledger() -> None:
    if settings.RETENTION_DAYS:
        prune(settings.RETENTION_DAYS)
