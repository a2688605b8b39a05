"""Changes that people make to the ledger, each with its audit entry. Pages and both APIs call these."""

from django.db import transaction

from accounts.audit import Actor, audit_record
from accounts.models import Account
from budgets.ledger.batch import apply
from budgets.policies import window_limits
from budgets.rules.book import Caller
from budgets.rules.customers import CustomerState, SetCustomerLimit
from budgets.rules.rows import USD
from budgets.rules.runs import CeilingChange, SetCeiling

# The protocol's largest count. Running totals may go beyond it.
MAX_UNITS = 2_147_483_647


def operator(account: Account) -> Caller:
    return Caller(account_id=account.pk, is_admin=True, window_limits=window_limits(account.pk, is_admin=True))


@transaction.atomic
def ceiling_set(*, actor: Actor, change: SetCeiling) -> CeilingChange:
    changed: CeilingChange = apply(change)
    if changed.previous != change.ceiling:
        unit = "Micros" if changed.run.unit == USD else ""
        audit_record(
            account_id=change.caller.account_id,
            actor=actor,
            action="run.opened" if changed.previous is None else "run.ceiling_changed",
            subject_type="run",
            subject_id=change.task_ref,
            details={f"from{unit}": changed.previous, f"ceiling{unit}": change.ceiling},
        )
    return changed


@transaction.atomic
def customer_limit_set(*, actor: Actor, caller: Caller, customer_id: str, limit: int | None) -> CustomerState:
    state: CustomerState = apply(SetCustomerLimit(caller=caller, customer_id=customer_id, limit=limit))
    if state.previous_limit != limit:
        audit_record(
            account_id=caller.account_id,
            actor=actor,
            action="customer.limit_changed",
            subject_type="customer",
            subject_id=customer_id,
            details={"from": state.previous_limit, "limit": "none" if limit is None else limit},
        )
    return state
