"""JSON routes that stop and resume, and answer requests for more."""

from typing import Annotated, Any, Literal

from pydantic import Field

from accounts.http import MemberRequest
from accounts.json_api import Envelope, Input, Output, PageSize, envelope, json_router
from accounts.money import MAX_MICROS
from accounts.paging import newest_first
from budgets import api, control
from budgets.models import TopUp
from budgets.views import current_account

router = json_router(tags=["Runs"])


class RequestOut(Output):
    id: str
    task_ref: str
    agent_id: str
    status: str
    refused_by: str
    unit: str
    limit: int
    amount: int
    reason: str | None
    granted: int
    created_at: int
    decided_at: int | None


class Requests(Output):
    requests: list[RequestOut]


class Approval(Input):
    amount: Annotated[int, Field(ge=1, le=MAX_MICROS)] | None = None


class Pause(Output):
    paused: bool


@router.post("/runs/{path:task_ref}/stop", response=Envelope[api.RunOut])
def run_stop(request: MemberRequest, task_ref: str) -> dict[str, Any]:
    control.run_set_stopped(account=request.account, actor=request.user, task_ref=task_ref, stopped=True)
    return api.run_get(request, task_ref)


@router.post("/runs/{path:task_ref}/resume", response=Envelope[api.RunOut])
def run_resume(request: MemberRequest, task_ref: str) -> dict[str, Any]:
    control.run_set_stopped(account=request.account, actor=request.user, task_ref=task_ref, stopped=False)
    return api.run_get(request, task_ref)


# A run's own name may end in either word.
@router.get("/runs/{path:task_ref}/stop", response=Envelope[api.RunOut], include_in_schema=False)
def run_named_stop(request: MemberRequest, task_ref: str) -> dict[str, Any]:
    return api.run_get(request, f"{task_ref}/stop")


@router.get("/runs/{path:task_ref}/resume", response=Envelope[api.RunOut], include_in_schema=False)
def run_named_resume(request: MemberRequest, task_ref: str) -> dict[str, Any]:
    return api.run_get(request, f"{task_ref}/resume")


@router.get("/account/pause", response=Envelope[Pause])
def pause_get(request: MemberRequest) -> dict[str, Any]:
    return envelope({"paused": request.account.paused_at is not None})


@router.post("/account/pause", response=Envelope[Pause])
def pause(request: MemberRequest) -> dict[str, Any]:
    control.account_set_paused(account=request.account, actor=request.user, paused=True)
    return envelope({"paused": True})


@router.post("/account/resume", response=Envelope[Pause])
def resume(request: MemberRequest) -> dict[str, Any]:
    control.account_set_paused(account=request.account, actor=request.user, paused=False)
    return envelope({"paused": False})


@router.get("/requests", response=Envelope[Requests])
def request_list(
    request: MemberRequest,
    status: Literal["pending", "all"] = "pending",
    cursor: str | None = None,
    limit: PageSize = 50,
) -> dict[str, Any]:
    listed = control.pending_requests if status == "pending" else control.request_list
    page = newest_first(listed(current_account(request)), cursor=cursor, limit=limit)
    return envelope({"requests": [_request(asked) for asked in page.rows]}, page.next_cursor)


@router.post("/requests/{int:request_id}/approve", response=Envelope[RequestOut])
def request_approve(request: MemberRequest, request_id: int, body: Approval) -> dict[str, Any]:
    """Without `amount`, what the request asks for at this moment."""
    amount = body.amount or control.request_get(request.account.pk, request_id).amount
    asked = control.request_decide(account=request.account, actor=request.user, request_id=request_id, amount=amount)
    return envelope(_request(asked))


@router.post("/requests/{int:request_id}/deny", response=Envelope[RequestOut])
def request_deny(request: MemberRequest, request_id: int) -> dict[str, Any]:
    asked = control.request_decide(account=request.account, actor=request.user, request_id=request_id, amount=None)
    return envelope(_request(asked))


def _request(asked: TopUp) -> dict[str, Any]:
    return {
        **vars(asked),
        "id": str(asked.pk),
        "task_ref": asked.run.task_ref,
        "status": asked.outcome,
        "reason": asked.reason or None,
        "created_at": asked.created_ms,
        "decided_at": asked.decided_ms,
    }
