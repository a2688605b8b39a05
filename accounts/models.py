import secrets
from datetime import datetime
from typing import Any, ClassVar, Self

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.db import models
from django.utils import timezone


class Account(models.Model):
    name = models.CharField(max_length=100)
    # Rises with every change of configuration, so that each process knows when its cached copy is stale.
    generation = models.BigIntegerField(default=1, editable=False)
    # Unique, so that two racing set-ups cannot both create a first owner.
    is_first = models.BooleanField(null=True, unique=True, editable=False)
    paused_at = models.DateTimeField(null=True, editable=False)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.name


class Role(models.TextChoices):
    OWNER = "owner"
    OPERATOR = "operator"
    VIEWER = "viewer"


class Member(AbstractBaseUser):
    """Someone who signs in: a member of one account, support staff, or both. Someone who is neither is inactive."""

    email = models.EmailField(unique=True)
    account = models.ForeignKey(Account, models.PROTECT, null=True, blank=True, related_name="members")
    role = models.CharField(max_length=8, choices=Role, default=Role.VIEWER)
    is_active = models.BooleanField(default=True)
    is_staff = models.BooleanField(default=False)
    # Joined with a password, under an address that only the inviter has vouched for.
    email_is_unproven = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)

    objects: ClassVar[BaseUserManager[Self]] = BaseUserManager()

    USERNAME_FIELD = EMAIL_FIELD = "email"

    @property
    def is_owner(self) -> bool:
        return self.role == Role.OWNER

    @property
    def can_change(self) -> bool:
        return self.role in (Role.OWNER, Role.OPERATOR)

    def has_module_perms(self, app_label: str) -> bool:
        return self.is_active and self.is_staff

    def has_perm(self, perm: str, obj: Any = None) -> bool:
        # Staff read everything. What they may change is a short list of audited actions in the admin.
        return self.is_active and self.is_staff and ".view_" in perm


class Invitation(models.Model):
    """Deleted when it is used or revoked; the audit log keeps its story."""

    account = models.ForeignKey(Account, models.PROTECT, db_index=False)
    email = models.EmailField()
    role = models.CharField(max_length=8, choices=Role)
    digest = models.CharField(max_length=64, unique=True)
    invited_by = models.ForeignKey(Member, models.PROTECT, related_name="+")
    expires_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["account", "email"], name="one_invitation_per_address")]

    def __str__(self) -> str:
        return self.email


def new_key_id() -> str:
    return f"key_{secrets.token_hex(12)}"


class ApiKey(models.Model):
    class Scope(models.TextChoices):
        AGENT = "agent"
        ADMIN = "admin"

    id = models.CharField(primary_key=True, max_length=32, default=new_key_id)
    account = models.ForeignKey(Account, models.PROTECT, related_name="api_keys")
    member = models.ForeignKey(Member, models.PROTECT, related_name="api_keys")
    label = models.CharField(max_length=64)
    scope = models.CharField(max_length=8, choices=Scope)
    digest = models.CharField(max_length=64, unique=True)
    hint = models.CharField(max_length=16)
    default_run_ceiling_micros = models.PositiveBigIntegerField()
    daily_limit_micros = models.PositiveBigIntegerField(null=True)
    default_profile_id = models.CharField(max_length=80, blank=True)
    customer_id = models.CharField(max_length=128, blank=True)
    # How long a model call waits at a ceiling for an operator's answer, before it is refused.
    wait_seconds = models.PositiveIntegerField(default=0)
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(null=True)
    revoked_at = models.DateTimeField(null=True)
    last_used_at = models.DateTimeField(null=True)

    class Meta:
        verbose_name = "API key"

    def __str__(self) -> str:
        return f"{self.label} ({self.hint})"

    @property
    def status(self) -> str:
        return self.status_at(timezone.now())

    def status_at(self, moment: datetime) -> str:
        if self.revoked_at:
            return "revoked"
        return "expired" if self.expires_at and self.expires_at <= moment else "active"


def new_audit_id() -> str:
    return f"aud_{secrets.token_urlsafe(24)}"


class AuditEvent(models.Model):
    public_id = models.CharField(max_length=40, unique=True, default=new_audit_id)
    account = models.ForeignKey(Account, models.PROTECT, null=True, db_index=False)
    actor = models.CharField(max_length=300)
    action = models.CharField(max_length=64)
    subject_type = models.CharField(max_length=64)
    subject_id = models.CharField(max_length=300)
    subject_generation = models.BigIntegerField(null=True)
    details = models.JSONField(default=dict)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["account", "id"], name="audit_by_account")]

    def __str__(self) -> str:
        return f"{self.action} {self.subject_id}"


class OutboxEvent(models.Model):
    """An `accounts.alerts.Alert` that has fired."""

    account = models.ForeignKey(Account, models.PROTECT, db_index=False)
    kind = models.CharField(max_length=64)
    key = models.CharField(max_length=64)
    summary = models.TextField()
    path = models.TextField()
    details = models.JSONField(default=dict)
    created_at = models.DateTimeField(default=timezone.now)
    # True until it has been handed to the account's channels.
    is_new = models.BooleanField(default=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["account", "kind", "key"], name="event_fires_once")]
        indexes = [
            models.Index(fields=["account", "id"], name="event_by_account"),
            models.Index(fields=["id"], condition=models.Q(is_new=True), name="event_is_new"),
        ]
