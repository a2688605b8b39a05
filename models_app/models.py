import hashlib
import json
import secrets
from typing import Any

from django.db import models
from django.utils import timezone

from accounts.keyring import SealedModel
from accounts.models import Account, ApiKey
from catalog.prices import Pricing, Rates, resolve
from catalog.providers import PROVIDERS, Provider
from models_app.loops import loop_thresholds
from models_app.operations import SHELL


class Outcome(models.TextChoices):
    """In rising order of severity."""

    NOT_TESTED = "not_tested", "Not tested"
    VERIFIED = "verified"
    LIMITED = "limited"
    FAILED = "failed"


class Verifiable(models.Model):
    """The latest connection check, where there is one."""

    verification = models.CharField(max_length=10, choices=Outcome, blank=True)
    checked_at = models.DateTimeField(null=True)

    class Meta:
        abstract = True


def new_credential_id() -> str:
    return f"cred_{secrets.token_hex(16)}"


class Credential(SealedModel, Verifiable):
    class Status(models.TextChoices):
        ACTIVE = "ACTIVE"
        DISABLED = "DISABLED"
        REVOKED = "REVOKED"

    id = models.CharField(primary_key=True, max_length=40, default=new_credential_id)
    label = models.CharField(max_length=100)
    provider_id = models.CharField("provider", max_length=32)
    auth_mode = models.CharField(max_length=16)
    status = models.CharField(max_length=8, choices=Status, default=Status.ACTIVE)
    key_version = models.PositiveIntegerField(default=1)
    # The version that the provider has rejected since the last check that passed.
    rejected_key_version = models.PositiveIntegerField(default=0)
    generation = models.PositiveIntegerField(default=1)
    created_at = models.DateTimeField(default=timezone.now)
    updated_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.label

    @property
    def provider(self) -> Provider:
        return PROVIDERS[self.provider_id]

    @property
    def is_active(self) -> bool:
        return self.status == self.Status.ACTIVE

    def secret_identity(self) -> list[str | int]:
        return ["model_provider_credential", self.pk, self.key_version]


class Profile(Verifiable):
    """Its verification is that of the active revision."""

    class Status(models.TextChoices):
        ACTIVE = "ACTIVE"
        DISABLED = "DISABLED"

    account = models.ForeignKey(Account, models.PROTECT, db_index=False)
    slug = models.CharField("profile ID", max_length=80)
    status = models.CharField(max_length=8, choices=Status, default=Status.ACTIVE)
    # Null only inside the transaction that creates the profile.
    active_revision = models.OneToOneField("Revision", models.SET_NULL, null=True, related_name="+")
    generation = models.PositiveIntegerField(default=1)
    created_at = models.DateTimeField(default=timezone.now)
    updated_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["account", "slug"], name="one_profile_per_id")]

    def __str__(self) -> str:
        return self.slug

    @property
    def revision(self) -> "Revision":
        assert self.active_revision is not None
        return self.active_revision


def new_revision_id() -> str:
    return f"rev_{secrets.token_hex(16)}"


def digest_of(value: Any) -> str:
    return f"sha256:{hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()}"


class Revision(models.Model):
    """What a profile was at one save. It never changes."""

    id = models.CharField(primary_key=True, max_length=40, default=new_revision_id)
    profile = models.ForeignKey(Profile, models.CASCADE, related_name="revisions", db_index=False)
    number = models.PositiveIntegerField()
    display_name = models.CharField(max_length=100)
    # An old revision outlives its credential, and then reads None here while keeping the id.
    credential = models.ForeignKey(Credential, models.DO_NOTHING, null=True, db_constraint=False, related_name="+")
    provider_id = models.CharField("provider", max_length=32)
    model = models.CharField(max_length=100)
    api_mode = models.CharField(max_length=20)
    # A registry provider's URL is not pinned, so a corrected endpoint reaches every profile.
    custom_upstream_url = models.CharField(max_length=1024, blank=True)
    prices = models.JSONField()
    provenance = models.JSONField()
    max_input_tokens = models.PositiveBigIntegerField()
    max_output_tokens = models.PositiveBigIntegerField()
    max_cost_micros = models.PositiveBigIntegerField()
    operations = models.JSONField()
    allow_shell = models.BooleanField(default=False)
    context_window = models.PositiveBigIntegerField(null=True)
    model_max_output_tokens = models.PositiveBigIntegerField(null=True)
    hosted_tool_allowance_micros = models.PositiveBigIntegerField(null=True)
    # Null is the default, and 0 is never.
    loop_alert_repeats = models.PositiveIntegerField(null=True)
    loop_pause_repeats = models.PositiveIntegerField(null=True)
    created_by = models.CharField(max_length=300)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["profile", "number"], name="one_revision_per_number")]

    def __str__(self) -> str:
        return self.pk

    def save(self, **kwargs: Any) -> None:
        super().save(**{**kwargs, "force_insert": True})

    @property
    def provider(self) -> Provider:
        return PROVIDERS[self.provider_id]

    @property
    def upstream_url(self) -> str:
        return self.custom_upstream_url or self.provider.endpoints.get(self.api_mode, "")

    @property
    def pricing(self) -> Pricing:
        return Pricing.from_json(self.prices)

    @property
    def rates(self) -> Rates:
        return resolve(self.pricing, self.provider, self.api_mode)

    @property
    def is_override(self) -> bool:
        return bool(self.provenance["isOverride"])

    @property
    def permissions(self) -> frozenset[str]:
        return frozenset([*self.operations, *([SHELL] if self.allow_shell else [])])

    @property
    def route(self) -> tuple[str | None, str, str, str]:
        """What a connection check proves."""
        return self.credential_id, self.model, self.api_mode, self.upstream_url

    @property
    def digest(self) -> str:
        """Of the content alone: two revisions that route, charge and permit alike have the same one."""
        limits = [self.max_input_tokens, self.max_output_tokens, self.max_cost_micros]
        bounds = [self.context_window, self.model_max_output_tokens, self.hosted_tool_allowance_micros]
        bounds += loop_thresholds(self)
        return digest_of([self.route, self.prices, limits, bounds, sorted(self.permissions)])


def new_check_id() -> str:
    return f"chk_{secrets.token_hex(16)}"


class Check(models.Model):
    """A connection check: the job for the worker, its progress, and then its result."""

    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        DONE = "done"

    id = models.CharField(primary_key=True, max_length=40, default=new_check_id)
    account = models.ForeignKey(Account, models.PROTECT, db_index=False)
    actor = models.CharField(max_length=300)
    # Plain ids, because a check that is running must still be booked after its target is deleted.
    credential_id = models.CharField(max_length=40)
    key_version = models.PositiveIntegerField()
    profile_slug = models.CharField("profile ID", max_length=80, blank=True)
    revision_id = models.CharField(max_length=40, blank=True)
    provider_id = models.CharField("provider", max_length=32)
    model = models.CharField(max_length=100, blank=True)
    api_mode = models.CharField(max_length=20)
    upstream_url = models.CharField(max_length=1024, blank=True)
    prices = models.JSONField(null=True)
    inference = models.BooleanField()
    tools = models.BooleanField()

    state = models.CharField(max_length=8, choices=State, default=State.QUEUED)
    created_at = models.DateTimeField(default=timezone.now)
    woken_at = models.DateTimeField(default=timezone.now)
    steps = models.JSONField(default=list)
    outcome = models.CharField(max_length=10, choices=Outcome, default=Outcome.NOT_TESTED)
    elapsed_ms = models.PositiveIntegerField(default=0)
    input_tokens = models.PositiveBigIntegerField(null=True)
    output_tokens = models.PositiveBigIntegerField(null=True)
    estimated_cost_micros = models.PositiveBigIntegerField(null=True)
    # Emptied by the save that uses it.
    verification_ref = models.CharField(max_length=40, blank=True)

    class Meta:
        verbose_name = "connection check"
        indexes = [models.Index(fields=["account", "created_at"], name="checks_by_account")]

    def __str__(self) -> str:
        return self.pk

    @property
    def provider(self) -> Provider:
        return PROVIDERS[self.provider_id]

    @property
    def is_done(self) -> bool:
        return self.state == self.State.DONE

    @property
    def route(self) -> tuple[str | None, str, str, str]:
        return self.credential_id, self.model, self.api_mode, self.upstream_url


def new_change_id() -> str:
    return f"chg_{secrets.token_hex(16)}"


class AgentChange(models.Model):
    """A profile's creation or edit that came over MCP. It answers retries, and is the proposal if it has to wait."""

    class Status(models.TextChoices):
        SAVED = "saved"
        WAITING = "waiting"
        DENIED = "denied"

    id = models.CharField(primary_key=True, max_length=40, default=new_change_id)
    account = models.ForeignKey(Account, models.PROTECT, db_index=False)
    key = models.ForeignKey(ApiKey, models.PROTECT, related_name="+", db_index=False)
    idempotency_key = models.CharField(max_length=128)
    profile_slug = models.CharField("profile ID", max_length=80)
    # A NewProfile, or a ProfileUpdate if there is a base revision.
    sent = models.JSONField()
    base_revision_id = models.CharField(max_length=40, blank=True)
    status = models.CharField(max_length=8, choices=Status)
    escalations = models.JSONField(default=list)
    differences = models.JSONField(default=list)
    # The profile as it was saved.
    result = models.JSONField(null=True)
    updated_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["key", "idempotency_key"], name="one_change_per_key")]
        indexes = [models.Index(fields=["account", "status", "updated_at"], name="changes_by_account")]

    def __str__(self) -> str:
        return self.pk

    @property
    def action(self) -> str:
        return "update" if self.base_revision_id else "create"
