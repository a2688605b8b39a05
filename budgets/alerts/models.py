import json
import secrets

from django.db import models
from django.utils import timezone
from django.views.decorators.debug import sensitive_variables

from accounts.keyring import SealedModel
from accounts.models import OutboxEvent


def new_channel_id() -> str:
    return f"chan_{secrets.token_hex(12)}"


def new_message_id() -> str:
    return f"msg_{secrets.token_hex(16)}"


class Channel(SealedModel):
    """Somewhere to send alerts. Its sealed secret holds the URL and the signing secret; an email channel has none."""

    class Type(models.TextChoices):
        WEBHOOK = "webhook", "Signed webhook"
        SLACK = "slack", "Slack-compatible webhook"
        EMAIL = "email", "Email"

    id = models.CharField(primary_key=True, max_length=32, default=new_channel_id)
    name = models.CharField(max_length=64)
    type = models.CharField(max_length=8, choices=Type)
    # The email address, or as much of the URL's host as is safe to show.
    target = models.CharField(max_length=254)
    # Null takes every kind, also those of later versions.
    kinds = models.JSONField(null=True)
    # A worker has its deliveries until then, so a slow receiver occupies only one thread.
    busy_until = models.DateTimeField(default=timezone.now)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.name

    def secret_identity(self) -> list[str | int]:
        return ["alert_channel", self.pk]

    @sensitive_variables()
    def seal_endpoint(self, url: str, signing_secret: str) -> None:
        self.seal(json.dumps([url, signing_secret]))

    @sensitive_variables()
    def endpoint(self) -> tuple[str, str]:
        url, signing_secret = json.loads(self.unseal())
        return url, signing_secret

    def takes(self, event: OutboxEvent) -> bool:
        return self.created_at <= event.created_at and (self.kinds is None or event.kind in self.kinds)


class Delivery(models.Model):
    """One message for one channel. This row is the job."""

    class State(models.TextChoices):
        PENDING = "pending"
        DELIVERED = "delivered"
        FAILED = "failed"

    message_id = models.CharField(max_length=40, unique=True, default=new_message_id)
    channel = models.ForeignKey(Channel, models.CASCADE, related_name="deliveries", db_index=False)
    # Null for a test, and for the notice that alerts are held back.
    event = models.ForeignKey(OutboxEvent, models.CASCADE, null=True, related_name="deliveries")
    kind = models.CharField(max_length=64)
    summary = models.TextField()
    path = models.TextField()
    details = models.JSONField(default=dict)
    state = models.CharField(max_length=10, choices=State, default=State.PENDING)
    attempt_count = models.PositiveSmallIntegerField(default=0)
    due_at = models.DateTimeField(default=timezone.now)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        verbose_name_plural = "deliveries"
        constraints = [models.UniqueConstraint(fields=["channel", "event"], name="one_delivery_per_channel")]
        indexes = [
            models.Index(fields=["due_at"], condition=models.Q(state="pending"), name="delivery_is_due"),
            models.Index(fields=["channel", "created_at"], name="delivery_by_channel"),
        ]

    def __str__(self) -> str:
        return self.message_id


class Attempt(models.Model):
    """Written before the message goes out, so one that a crash cut short shows too."""

    delivery = models.ForeignKey(Delivery, models.CASCADE, related_name="attempts")
    started_at = models.DateTimeField(default=timezone.now)
    succeeded = models.BooleanField(default=False)
    # The HTTP or SMTP status.
    status = models.PositiveSmallIntegerField(null=True)
    result = models.CharField(max_length=500, default="No result recorded.")
    elapsed_ms = models.PositiveIntegerField(null=True)

    class Meta:
        ordering = ["pk"]
