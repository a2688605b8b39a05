from allauth.mfa.models import Authenticator
from allauth.mfa.recovery_codes.internal.auth import RecoveryCodes
from allauth.mfa.totp.internal.auth import TOTP
from django.db import transaction
from django.views.decorators.debug import sensitive_variables

from accounts.audit import Actor
from accounts.errors import Conflict
from accounts.members import member_audit
from accounts.models import Member


def two_factor_is_on(member: Member) -> bool:
    return bool(Authenticator.objects.filter(user=member, type=Authenticator.Type.TOTP).exists())


@sensitive_variables()
@transaction.atomic
def two_factor_turn_on(*, member: Member, secret: str) -> list[str]:
    """Gives the recovery codes."""
    Member.objects.select_for_update().get(pk=member.pk)
    if two_factor_is_on(member):
        raise Conflict("Two-factor sign-in is already on.")
    TOTP.activate(member, secret)
    member_audit(member, member, "member.two_factor_on")
    return list(RecoveryCodes.activate(member).get_unused_codes())


@transaction.atomic
def recovery_codes_replace(*, member: Member) -> list[str]:
    Member.objects.select_for_update().get(pk=member.pk)
    Authenticator.objects.filter(user=member, type=Authenticator.Type.RECOVERY_CODES).delete()
    member_audit(member, member, "member.recovery_codes_replaced")
    return list(RecoveryCodes.activate(member).get_unused_codes())


@transaction.atomic
def two_factor_turn_off(*, actor: Actor, member: Member) -> None:
    """It decrypts nothing, so it works after the keyring is lost."""
    deleted, _ = Authenticator.objects.filter(user=member).delete()
    if not deleted:
        raise Conflict(f"{member} does not use two-factor sign-in.")
    member_audit(member, actor, "member.two_factor_off")
