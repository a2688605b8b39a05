"""Changes to model profiles. Every save adds a revision."""

from django.utils import timezone

from accounts.audit import Actor, audit_record
from accounts.configuration import configuration_change
from accounts.errors import Conflict, InvalidInput
from models_app.checks.results import draft_use, results_forget
from models_app.inputs import NewProfile, ProfileUpdate
from models_app.models import Profile, Revision
from models_app.revisions import revision_plan
from models_app.selectors import profile_get, profile_list, require_generation
from models_app.static_profiles import static_profiles

# No URL could name a profile with one of these ids.
RESERVED_IDS = (".", "..", "validate")


def require_free_id(account_id: int, profile_id: str) -> None:
    if profile_id in RESERVED_IDS:
        raise InvalidInput(f"{profile_id} is reserved. Choose another profile ID.", field="profileId")
    if profile_id in static_profiles(account_id):
        raise Conflict(f"A static profile has the ID {profile_id}. Choose another.", field="profileId")
    if profile_list(account_id).filter(slug=profile_id).exists():
        raise Conflict(f"You already have a profile with the ID {profile_id}. Choose another.", field="profileId")


def profile_create(*, account_id: int, actor: Actor, fields: NewProfile, active: bool = True) -> Profile:
    with configuration_change(account_id):
        require_free_id(account_id, fields.profile_id)
        plan = revision_plan(account_id, fields, None)
        status = Profile.Status.ACTIVE if active else Profile.Status.DISABLED
        profile = Profile.objects.create(account_id=account_id, slug=fields.profile_id, status=status)
        _adopt(profile, plan, actor, fields.verification_ref)
        profile.save()
        _audit(profile, actor, "created")
    return profile


def profile_update(*, account_id: int, actor: Actor, profile_id: str, fields: ProfileUpdate) -> Profile:
    with configuration_change(account_id):
        profile = _opened(account_id, profile_id, fields.expected_generation)
        _adopt(profile, revision_plan(account_id, fields, profile.revision), actor, fields.verification_ref)
        _save_change(profile, actor, "updated")
    return profile


def profile_set_active(*, account_id: int, actor: Actor, profile_id: str, generation: int, active: bool) -> Profile:
    with configuration_change(account_id):
        profile = _opened(account_id, profile_id, generation)
        profile.status = Profile.Status.ACTIVE if active else Profile.Status.DISABLED
        _save_change(profile, actor, "activated" if active else "disabled")
    return profile


def profile_delete(*, account_id: int, actor: Actor, profile_id: str, generation: int) -> None:
    """Its revisions go with it. Its spend and policies belong to the id, and stay."""
    with configuration_change(account_id):
        profile = _opened(account_id, profile_id, generation)
        _audit(profile, actor, "deleted")
        results_forget(account_id, profile_slug=profile.slug)
        profile.delete()


def _opened(account_id: int, profile_id: str, generation: int) -> Profile:
    profile = profile_get(account_id, profile_id)
    require_generation(profile, generation)
    return profile


def _adopt(profile: Profile, plan: Revision, actor: Actor, verification_ref: str | None) -> None:
    plan.profile, plan.created_by = profile, str(actor)
    plan.save()
    check = draft_use(profile.account_id, verification_ref, plan)
    profile.active_revision = plan
    profile.verification, profile.checked_at = (check.outcome, check.created_at) if check else ("", None)


def _save_change(profile: Profile, actor: Actor, verb: str) -> None:
    profile.generation += 1
    profile.updated_at = timezone.now()
    profile.save()
    _audit(profile, actor, verb)


def _audit(profile: Profile, actor: Actor, verb: str) -> None:
    revision = profile.revision
    audit_record(
        account_id=profile.account_id,
        actor=actor,
        action=f"model_profile.{verb}",
        subject_type="model_profile",
        subject_id=profile.slug,
        generation=profile.generation,
        details={
            "revisionId": revision.pk,
            "provider": revision.provider_id,
            "model": revision.model,
            "credentialId": revision.credential_id,
            "maxCostMicros": revision.max_cost_micros,
        },
    )
