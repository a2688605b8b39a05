"""Reads. Every one is limited to an account, so another account's id reads as not found."""

from django.db.models import QuerySet

from accounts.errors import Conflict, NotFound
from models_app.models import Credential, Profile, Revision


def credential_list(account_id: int) -> QuerySet[Credential]:
    return Credential.objects.filter(account_id=account_id).order_by("-created_at")


def credential_get(account_id: int, credential_id: str | None) -> Credential:
    if credential := credential_list(account_id).filter(pk=credential_id).first():
        return credential
    raise NotFound("There is no such credential.", field="credentialId")


def profile_list(account_id: int) -> QuerySet[Profile]:
    return Profile.objects.filter(account_id=account_id).select_related("active_revision__credential").order_by("-pk")


def profile_get(account_id: int, profile_id: str) -> Profile:
    if profile := profile_list(account_id).filter(slug=profile_id).first():
        return profile
    raise NotFound("There is no such profile.")


def profile_names(account_id: int) -> dict[str, str]:
    """The display name of each saved profile by its id, in order of name. Static profiles are not among them."""
    profiles = Profile.objects.filter(account_id=account_id).order_by("active_revision__display_name", "slug")
    return dict(profiles.values_list("slug", "active_revision__display_name"))


def revision_list(profile: Profile) -> QuerySet[Revision]:
    return profile.revisions.select_related("credential").order_by("-number")


def require_generation(record: Credential | Profile, expected: int) -> None:
    if record.generation != expected:
        raise Conflict(
            f"{record} has changed since you opened it. Review its current state and try again.",
            currentGeneration=record.generation,
        )
