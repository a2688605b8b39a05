from collections.abc import Iterable

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_GET

from accounts.http import MemberRequest, go_to, problems_on, render_form, render_live, submitted
from accounts.keys import digest
from accounts.models import ApiKey
from accounts.sign_in import INVITATION_IN_SESSION, sign_in_as
from accounts.team import invitations, membership
from accounts.team.forms import InvitationForm, JoinForm, RoleForm

DIALOG = "parts/dialog_form.html"


@require_GET
def team(request: MemberRequest) -> HttpResponse:
    account = request.account
    context = {"members": membership.member_list(account), "invitations": invitations.invitation_list(account)}
    return render_live(request, "team/page.html", context)


def invite(request: MemberRequest) -> HttpResponse:
    form = InvitationForm(submitted(request))
    if form.is_valid():
        with problems_on(form):
            invited, link = invitations.invitation_create(
                account=request.account, actor=request.user, **form.cleaned_data
            )
            response = render(request, "team/link.html", {"invitation": invited, "link": link})
            response["HX-Trigger"] = "changed"
            return response
    return render_form(request, DIALOG, form, title="Invite someone", submit="Create link")


def invitation_revoke(request: MemberRequest, invitation_id: int) -> HttpResponse:
    email = invitations.invitation_get(request.account, invitation_id).email
    if request.method == "POST":
        invitations.invitation_revoke(account=request.account, actor=request.user, invitation_id=invitation_id)
        return go_to(request, reverse("team"), f"Revoked the invitation for {email}.")
    context = {"title": f"Revoke the invitation for {email}?", "lead": "Its link stops working."}
    return render(request, DIALOG, {**context, "submit": "Revoke invitation", "danger": True})


def member_role(request: MemberRequest, member_id: int) -> HttpResponse:
    member = membership.member_get(request.account, member_id)
    form = RoleForm(submitted(request), initial={"role": member.role})
    if form.is_valid():
        with problems_on(form):
            revoked = membership.member_set_role(
                account=request.account, actor=request.user, member_id=member_id, **form.cleaned_data
            )
            told = _about_keys("Revoked their API keys: {}.", revoked)
            return go_to(request, reverse("team"), f"{member} now has the role {form.cleaned_data['role']}. {told}")
    lead = _about_keys(
        "Choosing Viewer revokes their API keys, and stops the agents that use them: {}.",
        membership.active_keys(member),
    )
    return render_form(request, DIALOG, form, title=f"Change the role of {member}", lead=lead, submit="Change role")


def member_remove(request: MemberRequest, member_id: int) -> HttpResponse:
    member = membership.member_get(request.account, member_id)
    if request.method == "POST":
        revoked = membership.member_remove(account=request.account, actor=request.user, member_id=member_id)
        return go_to(
            request, reverse("team"), f"Removed {member}. {_about_keys('Revoked their API keys: {}.', revoked)}"
        )
    warning = _about_keys(
        "Their API keys are revoked, which stops the agents that use them: {}.", membership.active_keys(member)
    )
    context = {"title": f"Remove {member}?", "lead": f"They lose access at once. {warning}"}
    return render(request, DIALOG, {**context, "submit": "Remove member", "danger": True})


def _about_keys(sentence: str, keys: Iterable[ApiKey]) -> str:
    labels = [key.label for key in keys]
    more = f" and {len(labels) - 10} more" if len(labels) > 10 else ""
    return sentence.format(", ".join(labels[:10]) + more) if labels else ""


def join(request: HttpRequest, token: str) -> HttpResponse:
    invitation = invitations.invitation_for_link(digest(token))
    form = JoinForm(submitted(request))
    if form.is_valid():
        with problems_on(form):
            return sign_in_as(request, invitations.invitation_accept(invitation, **form.cleaned_data))
    if settings.OIDC_NAME:
        request.session[INVITATION_IN_SESSION] = invitation.digest
    return render_form(request, "team/join.html", form, invitation=invitation)
