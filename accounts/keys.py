"""API keys: made, listed, revoked and recognised. Only a key's SHA-256 is stored."""

import hashlib
import secrets
from datetime import datetime

from django.db.models import QuerySet
from django.dispatch import Signal
from django.utils import timezone

from accounts.audit import audit_record
from accounts.configuration import configuration_change
from accounts.errors import Forbidden, InvalidInput, NotFound, Unauthorized
from accounts.models import Account, ApiKey, Member
from accounts.money import MICROS_PER_DOLLAR

DEFAULT_RUN_CEILING_MICROS = 5 * MICROS_PER_DOLLAR
DEFAULT_DAILY_LIMIT_MICROS = 100 * MICROS_PER_DOLLAR
MAX_WAIT_SECONDS = 3600
PROFILE_ID_PATTERN = r"^[A-Za-z0-9._-]{1,80}$"

# Sent with `key`, inside the transaction that revokes it.
key_revoked = Signal()


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def key_create(
    *,
    account: Account,
    actor: Member,
    label: str,
    scope: str = ApiKey.Scope.AGENT,
    default_run_ceiling_micros: int = DEFAULT_RUN_CEILING_MICROS,
    daily_limit_micros: int | None = DEFAULT_DAILY_LIMIT_MICROS,
    default_profile_id: str | None = None,
    customer_id: str | None = None,
    wait_seconds: int = 0,
    expires_at: datetime | None = None,
) -> tuple[ApiKey, str]:
    """The key's row, and its secret, which nothing can show again."""
    if expires_at and expires_at <= timezone.now():
        raise InvalidInput("expiresAt: must be in the future, in milliseconds since 1970.")
    secret = f"agb_{secrets.token_hex(24)}"
    # Servers cache every key's daily limit for the account's admin keys.
    with configuration_change(account.pk):
        # Locked, so that a key cannot slip past the removal or demotion that revokes the member's others.
        if not Member.objects.select_for_update().get(pk=actor.pk).can_change:
            raise Forbidden("A viewer cannot have API keys.")
        key = ApiKey.objects.create(
            account=account,
            member=actor,
            label=label,
            scope=scope,
            digest=digest(secret),
            hint=f"agb_…{secret[-4:]}",
            default_run_ceiling_micros=default_run_ceiling_micros,
            daily_limit_micros=daily_limit_micros,
            default_profile_id=default_profile_id or "",
            customer_id=customer_id or "",
            wait_seconds=wait_seconds,
            expires_at=expires_at,
        )
        _audit(key, actor, "api_key.created")
    return key, secret


def key_revoke(*, account: Account, actor: Member, key_id: str) -> ApiKey:
    """Takes effect on the key's next call in every process. Revoking twice is harmless."""
    with configuration_change(account.pk):
        key = key_get(account=account, key_id=key_id)
        if not key.revoked_at:
            key.revoked_at = timezone.now()
            key.save(update_fields=["revoked_at"])
            _audit(key, actor, "api_key.revoked")
            key_revoked.send(ApiKey, key=key)
    return key


def _audit(key: ApiKey, actor: Member, action: str) -> None:
    audit_record(
        account_id=key.account_id,
        actor=actor,
        action=action,
        subject_type="api_key",
        subject_id=key.pk,
        details={"label": key.label, "scope": str(key.scope)},
    )


def key_list(*, account: Account) -> QuerySet[ApiKey]:
    return account.api_keys.select_related("member").order_by("-created_at")


def key_get(*, account: Account, key_id: str) -> ApiKey:
    key = key_list(account=account).filter(pk=key_id).first()
    if key is None:
        raise NotFound("There is no such API key.")
    return key


def key_require_active(key: ApiKey, moment: datetime) -> None:
    status = key.status_at(moment)
    if status != "active":
        raise Unauthorized(f"This API key is {status}. Make a new one in the dashboard.", code=f"key_{status}")


def key_note_use(key: ApiKey) -> None:
    ApiKey.objects.filter(pk=key.pk).update(last_used_at=timezone.now())
