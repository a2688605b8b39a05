"""Roles and removal. An account always keeps an owner, and nobody keeps a power that their role has lost."""

from allauth.mfa.models import Authenticator
from django.db.models import Exists, OuterRef, QuerySet

from accounts import keys
from accounts.configuration import configuration_change
from accounts.errors import Conflict, NotFound
from accounts.members import member_audit
from accounts.models import Account, ApiKey, Member, Role
from accounts.team import invitations


def member_list(account: Account) -> QuerySet[Member]:
    authenticators = Authenticator.objects.filter(user=OuterRef("pk"))
    return account.members.annotate(two_factor=Exists(authenticators)).order_by("email")


def member_get(account: Account, member_id: int) -> Member:
    if member := member_list(account).filter(pk=member_id).first():
        return member
    raise NotFound("There is no such member.")


def active_keys(member: Member) -> list[ApiKey]:
    return [key for key in member.api_keys.order_by("created_at") if key.status == "active"]


def member_set_role(*, account: Account, actor: Member, member_id: int, role: str) -> list[ApiKey]:
    """Gives the API keys that this revoked."""
    with configuration_change(account.pk):
        member = member_get(account, member_id)
        if member.role == role:
            return []
        member_audit(member, actor, "member.role_changed", {"from": member.role, "to": role})
        return _change_role(account, actor, member, role)


def member_remove(*, account: Account, actor: Member, member_id: int) -> list[ApiKey]:
    """The row stays, so that past spend keeps its name. Gives the API keys that this revoked."""
    with configuration_change(account.pk):
        member = member_get(account, member_id)
        member_audit(member, actor, "member.removed", {"role": member.role})
        revoked = _change_role(account, actor, member, Role.VIEWER)
        member.account = None
        # Access to the support admin is not the account's to take away.
        if not member.is_staff:
            member.is_active = False
            member.set_unusable_password()
            Authenticator.objects.filter(user=member).delete()
        member.save(update_fields=["account", "is_active", "password"])
    return revoked


def _change_role(account: Account, actor: Member, member: Member, role: str) -> list[ApiKey]:
    if member.is_owner:
        if not account.members.filter(role=Role.OWNER).exclude(pk=member.pk).exists():
            raise Conflict(f"{member} is the only owner. Make someone else an owner first.", code="last_owner")
        # They have seen these links, and could come back through one.
        for invitation in invitations.invitation_list(account).filter(invited_by=member):
            invitations.invitation_revoke(account=account, actor=actor, invitation_id=invitation.pk)
    member.role = role
    member.save(update_fields=["role"])
    doomed = [] if member.can_change else active_keys(member)
    return [keys.key_revoke(account=account, actor=actor, key_id=key.pk) for key in doomed]
