"""JSON routes for the team. The middleware keeps everything below /team/ for owners."""

from typing import Any, Literal

from pydantic import Field

from accounts.clock import optional_ms, to_ms
from accounts.http import MemberRequest
from accounts.json_api import Envelope, Input, Output, envelope, json_router
from accounts.models import Invitation
from accounts.team import invitations, membership

router = json_router(tags=["Team"])


class RoleChoice(Input):
    role: Literal["owner", "operator", "viewer"]


class NewInvitation(RoleChoice):
    email: str = Field(max_length=254)


class TeamMember(Output):
    id: int
    email: str
    role: str
    two_factor: bool
    last_sign_in_at: int | None


class OpenInvitation(Output):
    id: int
    email: str
    role: str
    expires_at: int
    link: str | None = None


class Team(Output):
    members: list[TeamMember]
    invitations: list[OpenInvitation]


class RevokedKeys(Output):
    revoked_key_ids: list[str]


@router.get("/team", response=Envelope[Team])
def team(request: MemberRequest) -> dict[str, Any]:
    members = membership.member_list(request.account)
    return envelope(
        {
            "members": [{**vars(one), "last_sign_in_at": optional_ms(one.last_login)} for one in members],
            "invitations": [_invitation(one) for one in invitations.invitation_list(request.account)],
        }
    )


@router.post("/team/invitations", response=Envelope[OpenInvitation])
def invitation_create(request: MemberRequest, body: NewInvitation) -> dict[str, Any]:
    invitation, link = invitations.invitation_create(account=request.account, actor=request.user, **body.model_dump())
    return envelope({**_invitation(invitation), "link": link})


@router.delete("/team/invitations/{invitation_id}", response=Envelope[dict[str, bool]])
def invitation_revoke(request: MemberRequest, invitation_id: int) -> dict[str, Any]:
    invitations.invitation_revoke(account=request.account, actor=request.user, invitation_id=invitation_id)
    return envelope({"deleted": True})


@router.patch("/team/members/{member_id}", response=Envelope[RevokedKeys])
def member_set_role(request: MemberRequest, member_id: int, body: RoleChoice) -> dict[str, Any]:
    keys = membership.member_set_role(account=request.account, actor=request.user, member_id=member_id, role=body.role)
    return envelope({"revoked_key_ids": [key.pk for key in keys]})


@router.delete("/team/members/{member_id}", response=Envelope[RevokedKeys])
def member_remove(request: MemberRequest, member_id: int) -> dict[str, Any]:
    keys = membership.member_remove(account=request.account, actor=request.user, member_id=member_id)
    return envelope({"revoked_key_ids": [key.pk for key in keys]})


def _invitation(invitation: Invitation) -> dict[str, Any]:
    return {**vars(invitation), "expires_at": to_ms(invitation.expires_at)}
