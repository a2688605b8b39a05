"""What an operator can do about a running agent: stop it, pause the account, or answer its request for more."""

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from accounts.audit import audit_record
from accounts.configuration import configuration_change
from accounts.models import Account, Member
from budgets.ledger.batch import apply
from budgets.models import TopUp
from budgets.rules.asking import PENDING
from budgets.rules.halting import SetStop
from budgets.rules.rows import USD
from budgets.rules.top_ups import Decide, no_such_request
from budgets.services import operator


@transaction.atomic
def run_set_stopped(*, account: Account, actor: Member, task_ref: str, stopped: bool) -> None:
    if apply(SetStop(caller=operator(account), task_ref=task_ref, stopped=stopped)):
        action = "run.stopped" if stopped else "run.resumed"
        audit_record(account_id=account.pk, actor=actor, action=action, subject_type="run", subject_id=task_ref)


def account_set_paused(*, account: Account, actor: Member, paused: bool) -> None:
    with configuration_change(account.pk):
        other_way = Account.objects.filter(pk=account.pk, paused_at__isnull=paused)
        if other_way.update(paused_at=timezone.now() if paused else None):
            action = "account.paused" if paused else "account.resumed"
            audit_record(
                account_id=account.pk, actor=actor, action=action, subject_type="account", subject_id=str(account.pk)
            )


@transaction.atomic
def request_decide(*, account: Account, actor: Member, request_id: int, amount: int | None) -> TopUp:
    """Approves `amount`, or with None denies."""
    apply(Decide(caller=operator(account), request_id=request_id, amount=amount))
    request = request_get(account.pk, request_id)
    audit_record(
        account_id=account.pk,
        actor=actor,
        action=f"request.{request.status}",
        subject_type="run",
        subject_id=request.run.task_ref,
        details={"limit": request.limit_name, "raisedByMicros" if request.unit == USD else "raisedBy": amount},
    )
    return request


def request_list(account_id: int) -> QuerySet[TopUp]:
    return TopUp.of(account_id).select_related("run", "budget")


def pending_requests(account_id: int) -> QuerySet[TopUp]:
    waiting = TopUp.objects.filter(account_id=account_id, decided_ms=None, status=PENDING, run__closed_ms=None)
    return waiting.select_related("run", "budget")


def request_get(account_id: int, request_id: int) -> TopUp:
    request = request_list(account_id).filter(pk=request_id).first()
    if request is None:
        raise no_such_request()
    return request
