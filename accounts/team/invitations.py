"""Links that let one address join an account, once. Only a link's SHA-256 is stored."""

import secrets
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone

from accounts.audit import Actor, audit_record
from accounts.errors import Conflict, InvalidInput, NotFound
from accounts.keys import digest
from accounts.members import checked_email, member_audit, member_create
from accounts.models import Account, Invitation, Member

LASTS = timedelta(days=7)
MAX_OPEN = 200
GONE = "This invitation has been used, was revoked or has expired. Ask an owner for a new one."


def _open() -> QuerySet[Invitation]:
    return Invitation.objects.filter(expires_at__gt=timezone.now()).select_related("account", "invited_by")


def invitation_list(account: Account) -> QuerySet[Invitation]:
    return _open().filter(account=account).order_by("email")


def invitation_get(account: Account, invitation_id: int) -> Invitation:
    if invitation := invitation_list(account).filter(pk=invitation_id).first():
        return invitation
    raise NotFound("There is no such invitation.")


def invitation_for_link(link_digest: str) -> Invitation:
    if invitation := _open().filter(digest=link_digest).first():
        return invitation
    raise NotFound(GONE)


@transaction.atomic
def invitation_create(*, account: Account, actor: Member, email: str, role: str) -> tuple[Invitation, str]:
    """The invitation, and its link, which nothing can show again. It replaces an earlier one for that address."""
    email, token = checked_email(email), secrets.token_urlsafe(32)
    if account.members.filter(email=email).exists():
        raise Conflict(f"{email} is already a member.", field="email")
    if invitation_list(account).count() >= MAX_OPEN:
        raise InvalidInput(f"An account can have at most {MAX_OPEN} open invitations.")
    fields = {"role": role, "digest": digest(token), "invited_by": actor, "expires_at": timezone.now() + LASTS}
    invitation, _ = Invitation.objects.update_or_create(account=account, email=email, defaults=fields)
    _audit(invitation, actor, "invitation.created")
    return invitation, settings.PUBLIC_URL + reverse("join", args=[token])


@transaction.atomic
def invitation_revoke(*, account: Account, actor: Actor, invitation_id: int) -> None:
    invitation = invitation_get(account, invitation_id)
    _audit(invitation, actor, "invitation.revoked")
    invitation.delete()


@transaction.atomic
def invitation_accept(invitation: Invitation, *, password: str | None) -> Member:
    """Without a password, the member signs in through OIDC."""
    used, _ = Invitation.objects.filter(pk=invitation.pk, digest=invitation.digest).delete()
    if not used:
        raise NotFound(GONE)
    member = member_create(
        email=invitation.email,
        account=invitation.account,
        password=password,
        role=invitation.role,
        email_is_unproven=password is not None,
    )
    member_audit(member, member, "member.joined", {"role": member.role, "invitedBy": invitation.invited_by.email})
    return member


def _audit(invitation: Invitation, actor: Actor, action: str) -> None:
    audit_record(
        account_id=invitation.account_id,
        actor=actor,
        action=action,
        subject_type="invitation",
        subject_id=invitation.email,
        details={"role": invitation.role},
    )
