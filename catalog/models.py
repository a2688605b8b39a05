from django.db import models

from accounts.models import Account


class ModelList(models.Model):
    """One source of the catalog: its last good copy, and how fetching it stands."""

    # "public", or a credential's id and key version.
    name = models.CharField(max_length=140, unique=True)
    provider = models.CharField(max_length=40)
    account = models.ForeignKey(Account, models.CASCADE, null=True, related_name="+")
    credential_id = models.CharField(max_length=100, blank=True)

    content = models.BinaryField(default=b"")
    # 0 until the first fetch succeeds.
    format = models.PositiveSmallIntegerField(default=0)
    digest = models.CharField(max_length=64, blank=True)
    model_count = models.PositiveIntegerField(default=0)
    fetched_at = models.DateTimeField(null=True)

    # Of the latest fetch; a good one clears them.
    error = models.CharField(max_length=32, blank=True)
    failed_at = models.DateTimeField(null=True)

    # Set from when a fetch is asked for, and from when a worker takes it, until it ends.
    claimed_at = models.DateTimeField(null=True)
    started_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"{self.provider}: {self.name}"


class ForcedRefresh(models.Model):
    """When a refresh was last forced, for the rate limits."""

    scope = models.CharField(max_length=180, primary_key=True)
    at = models.DateTimeField()

    def __str__(self) -> str:
        return self.scope
