"""Where members answer agents' proposals: the inbox's buttons, and the JSON routes."""

from typing import Any, Literal

from django.contrib import messages
from django.http import HttpResponse
from django.urls import reverse
from django.views.decorators.http import require_POST

from accounts.clock import to_ms
from accounts.errors import Conflict, InvalidInput, NotFound
from accounts.http import MemberRequest, go_to
from accounts.json_api import Envelope, Output, envelope, json_router
from models_app import shapes
from models_app.agent_changes import proposal_decide, proposal_list
from models_app.views.common import acting

router = json_router(tags=["Models"])


@require_POST
def decide(request: MemberRequest, proposal_id: str, approve: bool) -> HttpResponse:
    try:
        change = proposal_decide(**acting(request), proposal_id=proposal_id, approve=approve)
    except (Conflict, InvalidInput, NotFound) as problem:
        messages.error(request, str(problem))
        return go_to(request, reverse("inbox"))
    message = f"{'Approved' if approve else 'Denied'} the proposal for {change.profile_slug}."
    if approve and change.action == "create":
        message += " The profile is disabled until you activate it in Models & Budgets."
    return go_to(request, reverse("inbox"), message)


class Proposal(Output):
    id: str
    action: Literal["create", "update"]
    profile_id: str
    key_id: str
    escalations: list[str]
    differences: list[shapes.Difference]
    stale: bool
    created_at: int


class Proposals(Output):
    proposals: list[Proposal]


class Denied(Output):
    denied: bool


@router.get("/model-proposals", response=Envelope[Proposals])
def proposals(request: MemberRequest) -> dict[str, Any]:
    """Changes over MCP that wait for an answer. One is stale once its profile has changed."""
    rows = [
        vars(one)
        | {"action": one.action, "profile_id": one.profile_slug, "stale": stale, "created_at": to_ms(one.updated_at)}
        for one, stale in proposal_list(request.account.pk)
    ]
    return envelope({"proposals": rows})


@router.post("/model-proposals/{proposal_id}/approve", response=Envelope[shapes.Profile])
def proposal_approve(request: MemberRequest, proposal_id: str) -> dict[str, Any]:
    """409 if it is stale."""
    return envelope(proposal_decide(**acting(request), proposal_id=proposal_id, approve=True).result)


@router.post("/model-proposals/{proposal_id}/deny", response=Envelope[Denied])
def proposal_deny(request: MemberRequest, proposal_id: str) -> dict[str, Any]:
    proposal_decide(**acting(request), proposal_id=proposal_id, approve=False)
    return envelope({"denied": True})
