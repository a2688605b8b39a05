"""The Spend and limits panel. Every action answers with the whole panel, read afresh."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET, require_POST

from accounts.errors import Problem
from accounts.http import MemberRequest
from accounts.money import dollar_places
from budgets import policies
from budgets.spend import Names, spend_summary
from budgets.spend_forms import AddForm, DeleteForm, EditForm, ScopeForm, limit_form
from models_app.views.common import acting

PANEL = "budgets/spend.html"


def panel_context(account_id: int, form: ScopeForm | None = None) -> dict[str, Any]:
    summary = spend_summary(account_id)
    budgets = [window.budget for window in summary.windows]
    return {
        "windows": summary.windows,
        "places": dollar_places(*(part for one in budgets for part in (one.settled, one.reserved, one.unreconciled))),
        "limit_places": dollar_places(*(budget.limit for budget in budgets)),
        "form": form or AddForm(names=summary.names),
    }


def _panel(request: MemberRequest, form: ScopeForm | None = None, *, done: str = "", refused: str = "") -> HttpResponse:
    if form and form.errors:
        form.fields[next(iter(form.errors))].widget.attrs["autofocus"] = True
    elif form and "limit_micros" in form.fields:
        form.fields["limit_micros"].widget.attrs["autofocus"] = True
    context = {**panel_context(request.account.pk, form), "done": done, "refused": refused, "takes_focus": not form}
    return render(request, PANEL, context, status=422 if refused or (form and form.errors) else 200)


@require_GET
def windows(request: MemberRequest) -> HttpResponse:
    return render(request, "budgets/spend_table.html", panel_context(request.account.pk))


@require_GET
def limit_open(request: MemberRequest) -> HttpResponse:
    """The form for a row, by what is stored for it now. Without a row, the empty form."""
    names = Names.of(request.account.pk)
    row = ScopeForm(request.GET, names=names)
    if not row.is_valid():
        return _panel(request)
    policy = policies.policy_find(request.account.pk, **row.cleaned_data)
    return _panel(request, limit_form(policy, names=names, otherwise=request.GET.dict()))


@require_POST
def limit_add(request: MemberRequest) -> HttpResponse:
    form = AddForm(request.POST, names=Names.of(request.account.pk))
    if not form.is_valid():
        return _panel(request, form)
    try:
        policies.policy_create(**acting(request), **form.cleaned_data)
    except Problem as problem:
        return _panel(request, form, refused=str(problem))
    return _panel(request, done=f"Added the {form.period_word} limit for {form.scope}.")


@require_POST
def limit_edit(request: MemberRequest) -> HttpResponse:
    form = EditForm(request.POST, names=Names.of(request.account.pk))
    if not form.is_valid():
        return _panel(request, form)
    try:
        policies.policy_update(**acting(request), **form.cleaned_data)
    except Problem as problem:
        current = policies.policy_find(request.account.pk, form.cleaned_data["owner"], form.cleaned_data["period"])
        reopened = limit_form(current, names=form.names, otherwise=request.POST.dict())
        return _panel(request, reopened, refused=str(problem))
    return _panel(request, done=f"Saved the {form.period_word} limit for {form.scope}.")


def limit_delete(request: MemberRequest) -> HttpResponse:
    is_confirmed = request.method == "POST"
    form = DeleteForm(request.POST if is_confirmed else request.GET, names=Names.of(request.account.pk))
    if not form.is_valid():
        return _panel(request, refused="Choose Delete limit on the row of the limit to delete.")
    if not is_confirmed:
        return _panel(request, form)
    opened = {name: form.cleaned_data[name] for name in ("policy_id", "expected_generation")}
    try:
        policies.policy_delete(**acting(request), **opened)
    except Problem as problem:
        return _panel(request, refused=str(problem))
    return _panel(request, done=f"Deleted the {form.period_word} limit for {form.scope}. Recorded spend is kept.")
