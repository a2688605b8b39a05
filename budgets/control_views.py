"""The inbox, and the buttons that stop, resume and pause."""

from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_GET, require_POST

from accounts.http import MemberRequest, go_to, problems_on, render_form, render_live, submitted
from accounts.money import MAX_MICROS
from accounts.paging import newest_first
from budgets import control, selectors
from budgets.forms import amount_field
from budgets.rules.asking import PENDING
from budgets.rules.wording import amount_text, run_path
from budgets.views import current_account

DIALOGS = "budgets/control_dialogs.html"
RECENT_ANSWERS = 10


class ApprovalForm(forms.Form):
    def __init__(self, data: Any, *, unit: str, amount: int) -> None:
        super().__init__(data)
        self.fields["amount"] = amount_field("Raise it by", unit, initial=amount, highest=MAX_MICROS)


@require_GET
def inbox(request: MemberRequest) -> HttpResponse:
    account_id = current_account(request)
    answered = control.request_list(account_id).exclude(status=PENDING).filter(account_id=account_id)
    context = {
        "waiting": newest_first(control.pending_requests(account_id), cursor=request.GET.get("cursor")),
        "answered": answered.filter(decided_ms__isnull=False).order_by("-decided_ms")[:RECENT_ANSWERS],
    }
    return render_live(request, "budgets/inbox.html", context)


def approve(request: MemberRequest, request_id: int) -> HttpResponse:
    asked = control.request_get(current_account(request), request_id)
    form = ApprovalForm(submitted(request), unit=asked.unit, amount=asked.amount)
    if form.is_valid():
        with problems_on(form):
            amount = form.cleaned_data["amount"]
            control.request_decide(account=request.account, actor=request.user, request_id=request_id, amount=amount)
            message = f"Approved {amount_text(amount, asked.unit)} more for {asked.run.task_ref}."
            return go_to(request, request.htmx.current_url_abs_path or reverse("inbox"), message)
    lead = f"This raises {asked.limit_name}, now {amount_text(asked.budget.limit or 0, asked.unit)}, for this run only."
    return render_form(request, f"{DIALOGS}#approve", form, asked=asked, lead=lead)


@require_POST
def deny(request: MemberRequest, request_id: int) -> HttpResponse:
    denied = control.request_decide(account=request.account, actor=request.user, request_id=request_id, amount=None)
    return go_to(
        request, request.htmx.current_url_abs_path or reverse("inbox"), f"Denied more for {denied.run.task_ref}."
    )


def set_stopped(request: MemberRequest, stopped: bool) -> HttpResponse:
    run = selectors.run_get(current_account(request), request.GET.get("ref", ""))
    if request.method != "POST":
        return render(request, f"{DIALOGS}#{'stop' if stopped else 'resume'}", {"run": run})
    control.run_set_stopped(account=request.account, actor=request.user, task_ref=run.task_ref, stopped=stopped)
    return go_to(request, run_path(run.task_ref), "" if stopped else "Resumed. Its next call goes through.")


def set_paused(request: MemberRequest, paused: bool) -> HttpResponse:
    if request.method != "POST":
        return render(request, f"{DIALOGS}#{'pause' if paused else 'unpause'}")
    control.account_set_paused(account=request.account, actor=request.user, paused=paused)
    return go_to(
        request, request.htmx.current_url_abs_path or reverse("runs"), "" if paused else "Spending has resumed."
    )
