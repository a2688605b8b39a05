"""The alerts about profiles and credentials. Each is written in the transaction of its cause."""

from typing import Any

from django.db import transaction
from django.dispatch import receiver
from django.urls import reverse

from accounts.alerts import Alert
from accounts.clock import now_ms
from accounts.models import Account
from accounts.outbox import publish
from catalog import fetching
from catalog.sources import Source
from models_app.models import Credential, Outcome, Profile
from models_app.repricing import pricing_reviews


def credential_rejected(credential_id: str, key_version: int, *, during: str = "a model call") -> None:
    """Call it whenever the provider rejects a key. It alerts once, until a check passes or the key is rotated.

    A repeat costs one read.
    """
    current = Credential.objects.filter(pk=credential_id, key_version=key_version)
    unreported = current.exclude(rejected_key_version=key_version)
    if not (credential := unreported.first()):
        return
    with transaction.atomic():
        # The account's lock comes first, as in every change to a credential.
        Account.objects.select_for_update().get(pk=credential.account_id)
        if unreported.update(rejected_key_version=key_version):
            alert = Alert(
                kind="credential.failing",
                key=f"{credential_id}/{key_version}/{now_ms()}",
                summary=f"{credential.provider.display_name} rejected the key of {credential} during {during}.",
                path=reverse("models"),
                details={"credentialId": credential_id, "keyVersion": key_version, "provider": credential.provider_id},
            )
            publish(credential.account_id, [alert])


@receiver(fetching.key_rejected)
def _listing_rejected(source: Source, **kwargs: Any) -> None:
    # A restricted key can serve calls, yet never have been allowed to list models.
    works = Credential.objects.filter(pk=source.credential_id, verification=Outcome.VERIFIED).exists()
    if not works or source.row().exclude(fetched_at=None).exists():
        credential_rejected(source.credential_id, source.key_version, during="a model listing")


@receiver(fetching.public_list_changed)
def _prices_changed(**kwargs: Any) -> None:
    profiles = list(Profile.objects.filter(status=Profile.Status.ACTIVE).select_related("active_revision"))
    for profile, review in zip(profiles, pricing_reviews(one.revision for one in profiles), strict=True):
        # A price that was typed differs from the catalog on purpose.
        if review.state == "repriced" and not review.is_override:
            alert = Alert(
                kind="profile.repriced",
                key=f"{profile.revision.pk}/{review.price_digest}",
                summary=f"Profile {profile}: {review.warning.lower()}. Calls are counted at the saved price.",
                path=reverse("models"),
                details={"profileId": profile.slug, "model": profile.revision.model},
            )
            publish(profile.account_id, [alert])
