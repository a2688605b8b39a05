"""Creating accounts and the people in them, and letting those people back in."""

from typing import Any

from allauth.mfa.models import Authenticator
from django.conf import settings
from django.contrib.auth.password_validation import validate_password
from django.contrib.auth.tokens import default_token_generator
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db import IntegrityError, transaction
from django.urls import reverse
from django.utils.crypto import constant_time_compare, salted_hmac
from django.utils.http import urlsafe_base64_encode

from accounts.audit import Actor, audit_record
from accounts.errors import Conflict, InvalidInput, NotFound
from accounts.models import Account, Member, Role


def first_owner_is_missing() -> bool:
    return not Account.objects.exists()


def first_owner_link() -> str:
    return settings.PUBLIC_URL + reverse("setup", args=[_first_owner_token()])


def first_owner_link_is_valid(token: str) -> bool:
    return constant_time_compare(token, _first_owner_token()) and first_owner_is_missing()


def _first_owner_token() -> str:
    return salted_hmac("accounts.first_owner", "", algorithm="sha256").hexdigest()[:40]


def first_owner_create(*, email: str, password: str, account_name: str = "My account") -> Member:
    try:
        validate_password(password)
    except ValidationError as error:
        raise InvalidInput(" ".join(error.messages), field="password") from None
    try:
        return account_create(actor="set-up", name=account_name, email=email, password=password, is_first=True)
    except IntegrityError:
        raise Conflict("The first owner already exists.") from None


@transaction.atomic
def account_create(
    *, actor: Actor, name: str, email: str, password: str | None = None, is_first: bool = False
) -> Member:
    """A new account and its owner. Without a password, the owner sets one through a recovery link."""
    account = Account.objects.create(name=name, is_first=is_first or None)
    owner = member_create(email=email, account=account, password=password, role=Role.OWNER)
    audit_record(
        account_id=account.pk,
        actor=actor,
        action="account.created",
        subject_type="account",
        subject_id=str(account.pk),
        details={"name": name, "owner": owner.email},
    )
    return owner


@transaction.atomic
def staff_set(*, actor: Actor, email: str, is_staff: bool) -> Member:
    """Gives or takes access to the support admin. An unknown address becomes a staff user with no account."""
    if is_staff and not Member.objects.filter(email=normalize_email(email), is_active=True).exists():
        member_create(email=email, account=None, password=None, role=Role.VIEWER)
    member = member_get(email=email)
    member.is_staff = is_staff
    member.is_active = is_staff or member.account_id is not None
    member.save(update_fields=["is_staff", "is_active"])
    member_audit(member, actor, "member.staff_granted" if is_staff else "member.staff_removed")
    return member


def recovery_link_issue(*, actor: Actor, member: Member) -> str:
    """A link that sets the member's password. It works once, for a day."""
    member_audit(member, actor, "member.recovery_link_issued")
    arguments = [urlsafe_base64_encode(str(member.pk).encode()), default_token_generator.make_token(member)]
    return settings.PUBLIC_URL + reverse("recover", args=arguments)


def member_get(*, email: str) -> Member:
    member = Member.objects.filter(email=normalize_email(email), is_active=True).first()
    if member is None:
        raise NotFound(f"No member has the address {email}.")
    return member


def member_audit(member: Member, actor: Actor, action: str, details: dict[str, Any] | None = None) -> None:
    audit_record(
        account_id=member.account_id,
        actor=actor,
        action=action,
        subject_type="member",
        subject_id=member.email,
        details=details,
    )


def normalize_email(email: str) -> str:
    return email.strip().lower()


def checked_email(typed: str) -> str:
    try:
        validate_email(email := normalize_email(typed))
    except ValidationError:
        raise InvalidInput(f"{typed!r} is not an email address.", field="email") from None
    return email


def member_create(
    *, email: str, account: Account | None, password: str | None, role: str, email_is_unproven: bool = False
) -> Member:
    """Call it in a transaction. Someone who was removed gets their old row, but none of their old ways in."""
    member, is_new = Member.objects.select_for_update().get_or_create(email=checked_email(email))
    if member.is_active and not is_new:
        raise Conflict(f"{member.email} is already a member on this server.", field="email")
    Authenticator.objects.filter(user=member).delete()
    member.account, member.role, member.is_active = account, role, True
    member.email_is_unproven = email_is_unproven
    member.set_password(password)
    member.save()
    return member
