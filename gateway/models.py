import secrets
from functools import cached_property

from django.db import models
from django.utils import timezone

from accounts.models import Account, ApiKey
from budgets.models import Run

PROCESS_ID = f"boot_{secrets.token_hex(12)}"


def new_lease_id() -> str:
    return f"lease_{secrets.token_urlsafe(24)}"


class Lease(models.Model):
    """Lets its bearer spend within one spawned run, on one revision. It ends with the run or with its key."""

    id = models.CharField(primary_key=True, max_length=40, default=new_lease_id)
    account = models.ForeignKey(Account, models.PROTECT, related_name="+")
    key = models.ForeignKey(ApiKey, models.PROTECT, related_name="leases")
    run = models.OneToOneField(Run, models.PROTECT, related_name="lease")
    digest = models.CharField(max_length=64, unique=True)
    profile_id = models.CharField(max_length=80)
    revision_id = models.CharField(max_length=100)
    permissions = models.JSONField()
    # The spawn's idempotency key with its caller, and its request.
    spawn_key = models.TextField(null=True, unique=True)
    spawn_request = models.JSONField()
    created_at = models.DateTimeField(default=timezone.now)

    @cached_property
    def allowed(self) -> frozenset[str]:
        return frozenset(self.permissions)


class Process(models.Model):
    """A web process's heartbeat."""

    id = models.CharField(primary_key=True, max_length=32)
    beat_ms = models.BigIntegerField()
    # For each account id: the generation, digest and time of the snapshot that it has applied.
    snapshots = models.JSONField(default=dict)

    class Meta:
        verbose_name_plural = "processes"
