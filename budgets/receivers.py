"""What the packages below this one cause in the ledger."""

from typing import Any

from django.db.models.signals import post_save
from django.dispatch import receiver
from msgspec.structs import asdict

from accounts.models import Account
from budgets.ledger.batch import apply
from budgets.models import Head
from budgets.policies import window_limits
from budgets.rules.book import Caller
from budgets.rules.checks import BookCheck
from budgets.rules.estimates import DEFAULT_ESTIMATE_MICROS
from budgets.rules.totals import Report
from catalog.prices import MILLION, Pricing, Tokens, cost, resolve
from catalog.providers import CHAT
from models_app.signals import check_billed

# For a check of a model with no price: those of the dearest model on OpenRouter's list, so it can only over-charge.
DEAREST_RATES = resolve(Pricing(input=150 * MILLION, output=600 * MILLION), None, CHAT)


@receiver(post_save, sender=Account)
def open_ledger(instance: Account, created: bool, **kwargs: Any) -> None:
    if created:
        Head.objects.create(id=instance.pk, account=instance)


@receiver(check_billed)
def book_check(
    account_id: int,
    check_id: str,
    profile_id: str | None,
    provider: str,
    model: str,
    tokens: Tokens | None,
    cost_micros: int | None,
    **kwargs: Any,
) -> None:
    report = Report(
        provider=provider,
        model=model,
        list_price=cost_micros,
        unpriced_reason="the model has no known price" if cost_micros is None else "",
        usage_missing=tokens is None,
        details={"check_id": check_id},
        **asdict(tokens or Tokens()),
    )
    if cost_micros is None:
        cost_micros = cost(DEAREST_RATES, tokens or Tokens()) or DEFAULT_ESTIMATE_MICROS
    caller = Caller(account_id=account_id, window_limits=window_limits(account_id))
    apply(BookCheck(caller=caller, profile_id=profile_id or "", cost_micros=cost_micros, report=report))
