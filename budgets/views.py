"""The run console."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_GET

from accounts.http import MemberRequest, go_to, problems_on, render_form, render_live, submitted
from accounts.money import dollar_places
from accounts.paging import newest_first
from budgets import control, selectors, services
from budgets.forms import CeilingForm, CustomerLimitForm, OpenRunForm
from budgets.ledger.batch import bring_up_to_date
from budgets.models import Call, Head, Run
from budgets.rules.rows import USD
from budgets.rules.runs import SetCeiling
from budgets.rules.wording import amount_text, run_path

DIALOGS = "budgets/dialogs.html"
MAX_GROUPS = 200


def current_account(request: MemberRequest) -> int:
    bring_up_to_date(request.account.pk)
    return request.account.pk


@require_GET
def run_list(request: MemberRequest) -> HttpResponse:
    account_id, query = current_account(request), request.GET
    found = selectors.run_list(account_id, search=query.get("q", ""), agent_id=query.get("agent", ""))
    if query.get("parent"):
        found = found.filter(parent=selectors.run_get(account_id, query["parent"]))
    context = {"has_runs": Run.of(account_id).exists()}
    if query.get("group") == "agent":
        groups = selectors.run_groups(found, limit=MAX_GROUPS)
        places = dollar_places(
            *(int(group[name]) for group in groups if group["unit"] == USD for name in ("used", "held"))
        )
        return render_live(request, "budgets/runs.html", {**context, "groups": groups, "places": places})
    runs = newest_first(found, cursor=query.get("cursor"))
    return render_live(request, "budgets/runs.html", {**context, "runs": runs})


def run_open(request: MemberRequest) -> HttpResponse:
    form = OpenRunForm(submitted(request))
    if form.is_valid():
        with problems_on(form):
            change = SetCeiling(caller=services.operator(request.account), must_be_new=True, **form.cleaned_data)
            services.ceiling_set(actor=request.user, change=change)
            return go_to(request, run_path(change.task_ref), "Opened. Calls that pass this task_ref count against it.")
    return render_form(request, f"{DIALOGS}#open_run", form)


@require_GET
def run_detail(request: MemberRequest, task_ref: str) -> HttpResponse:
    task_ref = task_ref or request.GET.get("ref", "")
    if not task_ref:
        return redirect("runs")
    run = selectors.run_get(current_account(request), task_ref)
    context = {
        "run": run,
        **_call_table(request, run.call_set.all()),
        "requests": control.pending_requests(run.account_id).filter(run=run),
        "decisions": newest_first(
            selectors.decision_list(run.account_id, task_ref=task_ref), cursor=None, limit=10, by="position"
        ),
    }
    return render_live(request, "budgets/run.html", context)


def _call_table(request: MemberRequest, found: QuerySet[Call]) -> dict[str, Any]:
    calls = newest_first(found, cursor=request.GET.get("cursor"))
    return {
        "calls": calls,
        "has_tokens": any(call.source == "gateway" or call.input or call.output for call in calls.rows),
        "places": dollar_places(*(amount for call in calls.rows for amount in (call.held, call.charged))),
    }


def run_ceiling(request: MemberRequest) -> HttpResponse:
    run = selectors.run_get(current_account(request), request.GET.get("ref", ""))
    form = CeilingForm(submitted(request), unit=run.unit, ceiling=run.budget.limit)
    if form.is_valid():
        with problems_on(form):
            caller, ceiling = services.operator(request.account), form.cleaned_data["ceiling"]
            change = SetCeiling(caller=caller, task_ref=run.task_ref, ceiling=ceiling, may_undercut=True)
            services.ceiling_set(actor=request.user, change=change)
            return go_to(request, run.get_absolute_url(), f"The ceiling is now {amount_text(ceiling, run.unit)}.")
    return render_form(request, f"{DIALOGS}#ceiling", form, run=run)


@require_GET
def refusal_list(request: MemberRequest) -> HttpResponse:
    account_id, query = current_account(request), request.GET
    found = selectors.decision_list(account_id, task_ref=query.get("run", ""), search=query.get("q", ""))
    decisions = newest_first(found, cursor=query.get("cursor"), by="position")
    return render_live(
        request, "budgets/refusals.html", {"decisions": decisions, "head": Head.objects.get(pk=account_id)}
    )


@require_GET
def customer_list(request: MemberRequest) -> HttpResponse:
    account_id, query = current_account(request), request.GET
    page = newest_first(selectors.customer_list(account_id, search=query.get("q", "")), cursor=query.get("cursor"))
    totals = selectors.customer_totals(account_id, [customer.subject for customer in page.rows])
    rows = [(customer, int(totals.get(customer.subject, {}).get("spent", 0))) for customer in page.rows]
    context = {"customers": page, "rows": rows, "places": dollar_places(*(spent for _, spent in rows))}
    return render_live(request, "budgets/customers.html", context)


@require_GET
def customer_calls(request: MemberRequest) -> HttpResponse:
    if not (customer_id := request.GET.get("customer")):
        return redirect("customers")
    table = _call_table(request, selectors.calls_without_run(current_account(request), customer_id))
    return render_live(request, "budgets/customer_calls.html", {"customer_id": customer_id, "run": None, **table})


def customer_limit(request: MemberRequest) -> HttpResponse:
    customer = selectors.customer_find(request.account.pk, request.GET.get("customer", ""))
    form = CustomerLimitForm(submitted(request), customer=customer)
    if not form.is_valid():
        return render_form(request, f"{DIALOGS}#customer_limit", form)
    services.customer_limit_set(actor=request.user, caller=services.operator(request.account), **form.cleaned_data)
    return go_to(request, reverse("customers"), f"Saved the limit of {form.cleaned_data['customer_id']}.")
