"""Correcting a call's charge: the service, its dialog and its JSON route."""

from typing import Annotated, Any
from urllib.parse import urlencode

from django import forms
from django.db import transaction
from django.http import HttpResponse
from django.urls import reverse
from pydantic import Field, StringConstraints

from accounts.audit import audit_record
from accounts.errors import InvalidRequest
from accounts.http import MemberRequest, go_to, problems_on, render_form, submitted
from accounts.json_api import Envelope, Input, Output, PageSize, envelope, json_router
from accounts.models import Account, Member
from accounts.money import MAX_MICROS
from accounts.paging import newest_first
from budgets import selectors, services
from budgets.forms import amount_field
from budgets.ledger.batch import apply
from budgets.models import Call
from budgets.rules.corrections import Correct, Corrected, no_such_call
from budgets.rules.rows import USD
from budgets.rules.wording import amount_text, run_path
from budgets.views import current_account

MAX_REASON_LENGTH = 300

router = json_router(tags=["Runs"])


@transaction.atomic
def call_correct(*, account: Account, actor: Member, call_id: int, charged: int, reason: str) -> None:
    corrected: Corrected = apply(Correct(caller=services.operator(account), call_id=call_id, charged=charged))
    unit = "Micros" if corrected.call.unit == USD else ""
    figures = {f"from{unit}": corrected.previous, f"charged{unit}": charged}
    audit_record(
        account_id=account.pk,
        actor=actor,
        action="call.corrected",
        subject_type="call",
        subject_id=str(call_id),
        details={"run": corrected.call.task_ref, **figures, "reason": reason},
    )


def call_get(account_id: int, call_id: int) -> Call:
    call = Call.of(account_id).filter(pk=call_id).first()
    if call is None:
        raise no_such_call()
    return call


class CorrectionForm(forms.Form):
    def __init__(self, data: Any, *, unit: str) -> None:
        super().__init__(data)
        self.fields["charged"] = amount_field("Real cost", unit, lowest=0, help_text="0 if nothing was billed.")
        self.fields["reason"] = forms.CharField(max_length=MAX_REASON_LENGTH, help_text="Kept in the audit log.")


def _listed_at(call: Call) -> str:
    if call.run_id:
        return run_path(call.task_ref)
    return f"{reverse('customers.calls')}?{urlencode({'customer': call.customer_id})}"


def correct(request: MemberRequest, call_id: int) -> HttpResponse:
    call = call_get(current_account(request), call_id)
    form = CorrectionForm(submitted(request), unit=call.unit)
    if form.is_valid():
        with problems_on(form):
            call_correct(account=request.account, actor=request.user, call_id=call_id, **form.cleaned_data)
            message = f"The call now counts as {amount_text(form.cleaned_data['charged'], call.unit)}."
            return go_to(request, _listed_at(call), message)
    counted = amount_text(call.held if call.state == "held" else call.charged, call.unit)
    return render_form(request, "budgets/dialogs.html#correction", form, lead=f"It counts as {counted} now.")


class Correction(Input):
    charged: Annotated[int, Field(ge=0, le=MAX_MICROS)]
    reason: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_REASON_LENGTH)]


class CallOut(Output):
    # Text, because it can be too large for JavaScript's numbers.
    id: str
    agent_id: str
    customer_id: str
    source: str
    state: str
    unit: str
    held: int
    charged: int
    overrun: int
    profile_id: str
    model: str
    input: int
    cache_read: int
    cache_write: int
    cache_write_1h: int = Field(alias="cacheWrite1h")
    output: int
    created_at: int


class Calls(Output):
    calls: list[CallOut]


def _call(call: Call) -> dict[str, Any]:
    return {**vars(call), "id": str(call.pk), "created_at": call.created_ms}


@router.get("/calls", response=Envelope[Calls])
def call_list(
    request: MemberRequest, taskRef: str = "", customerId: str = "", cursor: str | None = None, limit: PageSize = 50
) -> dict[str, Any]:
    """A run's calls, or those of a customer that belong to no run."""
    if bool(taskRef) == bool(customerId):
        raise InvalidRequest("Send exactly one of taskRef and customerId.")
    account_id = current_account(request)
    calls = (
        selectors.run_get(account_id, taskRef).call_set.all()
        if taskRef
        else selectors.calls_without_run(account_id, customerId)
    )
    page = newest_first(calls, cursor=cursor, limit=limit)
    return envelope({"calls": [_call(call) for call in page.rows]}, page.next_cursor)


@router.post("/calls/{int:call_id}/correction", response=Envelope[CallOut])
def call_correction(request: MemberRequest, call_id: int, body: Correction) -> dict[str, Any]:
    call_correct(account=request.account, actor=request.user, call_id=call_id, **dict(body))
    return envelope(_call(call_get(request.account.pk, call_id)))
