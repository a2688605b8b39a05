"""JSON routes for runs, refusals and customers. Amounts are in each row's `unit`; for `usd` that is micro-dollars."""

from typing import Annotated, Any, Literal

from pydantic import Field

from accounts.http import MemberRequest
from accounts.json_api import Envelope, Id, Input, Output, PageSize, envelope, json_router
from accounts.money import MAX_MICROS
from accounts.paging import newest_first
from budgets import selectors, services
from budgets.models import Decision, Run
from budgets.rules.runs import SetCeiling
from budgets.views import current_account

router = json_router(tags=["Runs"])


class Counters(Output):
    limit: int | None
    settled: int
    reserved: int
    unreconciled: int


class RunOut(Output):
    task_ref: str
    agent_id: str
    customer_id: str | None
    unit: str
    state: str
    ceiling: int
    settled: int
    reserved: int
    unreconciled: int
    remaining: int
    calls: int
    refusals: int
    created_at: int
    updated_at: int


class Runs(Output):
    runs: list[RunOut]


class RefusalOut(Counters):
    task_ref: str | None
    agent_id: str
    customer_id: str
    reason: str
    refused_by: str
    blocked: bool
    unit: str
    asked: int
    count: int
    first_at: int
    last_at: int


class Refusals(Output):
    refusals: list[RefusalOut]


class CustomerOut(Counters):
    customer_id: str


class Customers(Output):
    customers: list[CustomerOut]


class Ceiling(Input):
    ceiling: Annotated[int, Field(ge=0, le=MAX_MICROS)]
    unit: Literal["unit", "token", "usd"] | None = None
    agent_id: Id | None = None


class CustomerLimit(Input):
    customer_id: Id
    limit: Annotated[int, Field(ge=0, le=services.MAX_UNITS)] | None


@router.get("/runs", response=Envelope[Runs])
def run_list(
    request: MemberRequest, q: str = "", agentId: str = "", cursor: str | None = None, limit: PageSize = 50
) -> dict[str, Any]:
    found = selectors.run_list(current_account(request), search=q, agent_id=agentId)
    page = newest_first(found, cursor=cursor, limit=limit)
    return envelope({"runs": [run_out(run) for run in page.rows]}, page.next_cursor)


@router.put("/run-ceilings/{path:task_ref}", response=Envelope[RunOut])
def run_ceiling(request: MemberRequest, task_ref: Id, body: Ceiling) -> dict[str, Any]:
    """Opens the run or changes its ceiling. As on the run's page, it may go below what is committed."""
    change = SetCeiling(
        caller=services.operator(request.account),
        task_ref=task_ref,
        ceiling=body.ceiling,
        unit=body.unit or "",
        agent_id=body.agent_id or "",
        may_undercut=True,
    )
    services.ceiling_set(actor=request.user, change=change)
    return run_get(request, task_ref)


@router.get("/runs/{path:task_ref}", response=Envelope[RunOut])
def run_get(request: MemberRequest, task_ref: str) -> dict[str, Any]:
    return envelope(run_out(selectors.run_get(current_account(request), task_ref)))


@router.get("/refusals", response=Envelope[Refusals])
def refusal_list(
    request: MemberRequest, taskRef: str = "", cursor: str | None = None, limit: PageSize = 50
) -> dict[str, Any]:
    found = selectors.decision_list(request.account.pk, task_ref=taskRef)
    page = newest_first(found, cursor=cursor, limit=limit, by="position")
    return envelope({"refusals": [refusal_out(row) for row in page.rows]}, page.next_cursor)


@router.get("/customers", response=Envelope[Customers])
def customer_list(
    request: MemberRequest, q: str = "", cursor: str | None = None, limit: PageSize = 50
) -> dict[str, Any]:
    page = newest_first(selectors.customer_list(current_account(request), search=q), cursor=cursor, limit=limit)
    return envelope({"customers": [_customer(budget) for budget in page.rows]}, page.next_cursor)


@router.put("/customers", response=Envelope[CustomerOut])
def customer_limit(request: MemberRequest, body: CustomerLimit) -> dict[str, Any]:
    caller = services.operator(request.account)
    return envelope(_customer(services.customer_limit_set(actor=request.user, caller=caller, **dict(body)).budget))


def _customer(budget: Any) -> dict[str, Any]:
    return {"customer_id": budget.subject, **{name: getattr(budget, name) for name in Counters.model_fields}}


def refusal_out(row: Decision) -> dict[str, Any]:
    return {**vars(row), "task_ref": row.task_ref or None, "first_at": row.first_ms, "last_at": row.last_ms}


def run_out(run: Run) -> dict[str, Any]:
    return {
        **vars(run.budget),
        **vars(run),
        "customer_id": run.customer_id or None,
        "state": selectors.run_state(run)[0].lower().replace(" ", "_"),
        "ceiling": run.budget.limit,
        "remaining": run.budget.remaining,
        "created_at": run.created_ms,
        "updated_at": run.budget.updated_ms,
    }
