import uuid
from typing import Any

from django.db import models
from django.db.models.signals import post_delete
from django.dispatch import receiver

from accounts.keyring import SealedModel
from accounts.models import Account


class SignInSecret(SealedModel):
    """A TOTP secret or the seed of recovery codes. Allauth's own row holds only this row's id."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    # It belongs to a person, and staff have no account.
    account = models.ForeignKey(Account, models.PROTECT, null=True, db_index=False)  # type: ignore[assignment]

    def secret_identity(self) -> list[str | int]:
        return ["sign_in_secret", str(self.pk)]


@receiver(post_delete, sender="mfa.Authenticator")
def _erase_secret(instance: Any, **kwargs: Any) -> None:
    SignInSecret.objects.filter(pk=instance.data.get("secret") or instance.data.get("seed")).delete()
