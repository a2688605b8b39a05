"""What an agent may do to profiles by itself, and the proposals that wait for an owner when it may not."""

from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from accounts.audit import Actor, audit_record
from accounts.errors import Conflict, Forbidden, NotFound
from accounts.models import ApiKey, Member
from catalog.providers import CHAT
from models_app import present, shapes
from models_app.checks.jobs import account_turn, check_and_wait
from models_app.history import differences
from models_app.inputs import CheckRequest, NewProfile, ProfileUpdate
from models_app.models import AgentChange, Check, Revision
from models_app.profiles import profile_create, profile_update, require_free_id
from models_app.revisions import custom_upstream, revision_plan
from models_app.selectors import credential_get, profile_get, profile_list, require_generation
from models_app.validation import ESCALATIONS, UNBOUND, escalations, upstream_is_bound

ACTOR = "mcp"
REPLAY_FOR = timedelta(hours=24)
MAX_WAITING = 20
Status = AgentChange.Status


class ApprovalRequired(Forbidden):
    code = "owner_approval_required"


def change_submit(
    *, key: ApiKey, idempotency_key: str, profile_id: str, fields: NewProfile | ProfileUpdate
) -> dict[str, Any]:
    """Gives `profile` and `replayed`, or raises ApprovalRequired once the proposal is stored."""
    change = AgentChange(
        account_id=key.account_id,
        key=key,
        idempotency_key=idempotency_key,
        profile_slug=profile_id,
        sent=fields.model_dump(mode="json", by_alias=True, exclude_unset=True),
    )
    with account_turn(key.account_id):
        if (result := _replay(change)) is not None:
            return {"profile": result, "replayed": True}
        current = _base(change, fields)
        plan = revision_plan(key.account_id, fields, current)
        change.base_revision_id = current.pk if current else ""
        change.escalations = escalations(key.account_id, plan, current)
        if not change.escalations:
            _save(change, ACTOR)
            return {"profile": change.result, "replayed": False}
        change.differences = [vars(one) for one in differences(current, plan)]
        proposal = _propose(change)
    inbox = f"{settings.PUBLIC_URL}/dashboard/inbox"
    fate = (
        f"It waits for an answer at {inbox}"
        if proposal
        else f"It was not stored: {MAX_WAITING} already wait at {inbox}"
    )
    raise _approval_required(change.escalations, fate, proposalId=proposal and proposal.pk)


def check_submit(*, key: ApiKey, request: CheckRequest) -> Check:
    """A draft check must not carry a provider's key to a URL that no owner has chosen."""
    if request.credential_id and request.custom_upstream_url:
        credential = credential_get(key.account_id, request.credential_id)
        url = custom_upstream(credential, request.api_mode or CHAT, request.custom_upstream_url)
        if url and not upstream_is_bound(key.account_id, credential.pk, url):
            audit_record(
                account_id=key.account_id,
                actor=ACTOR,
                action="model_connection.approval_required",
                subject_type="model_credential",
                subject_id=credential.pk,
                details={"escalations": UNBOUND, "apiKey": str(key)},
            )
            raise _approval_required([UNBOUND], "Nothing was sent. Propose a profile with this URL first.")
    return check_and_wait(account_id=key.account_id, actor=ACTOR, request=request)


def proposal_list(account_id: int) -> list[tuple[AgentChange, bool]]:
    """Those that wait, newest first, each with whether it is stale."""
    waiting = list(_waiting(account_id).select_related("key").order_by("-updated_at"))
    profiles = profile_list(account_id).filter(slug__in=[change.profile_slug for change in waiting])
    now = {profile.slug: (profile.active_revision_id, profile.generation) for profile in profiles}
    return [
        (change, now.get(change.profile_slug, ("", None)) != (change.base_revision_id, _generation(change)))
        for change in waiting
    ]


def proposal_decide(*, account_id: int, actor: Member, proposal_id: str, approve: bool) -> AgentChange:
    with account_turn(account_id):
        change, is_stale = next((pair for pair in proposal_list(account_id) if pair[0].pk == proposal_id), (None, True))
        if change is None:
            raise NotFound("This proposal is no longer waiting.")
        if approve and is_stale:
            raise Conflict(f"The profile {change.profile_slug} has changed since this was proposed.")
        change.status, change.updated_at = Status.DENIED, timezone.now()
        _save(change, actor) if approve else change.save()
        _audit(change, actor, "proposal_approved" if approve else "proposal_denied")
    return change


def _generation(change: AgentChange) -> int | None:
    generation: int | None = change.sent.get("expectedGeneration")
    return generation


def _waiting(account_id: int) -> QuerySet[AgentChange]:
    return AgentChange.objects.filter(account_id=account_id, status=Status.WAITING)


def _replay(change: AgentChange) -> Any:
    """The profile that this idempotency key has saved, if it has. A change that still waits is judged again."""
    changes = AgentChange.objects.filter(account_id=change.account_id)
    changes.filter(status__in=(Status.SAVED, Status.DENIED), updated_at__lt=timezone.now() - REPLAY_FOR).delete()
    earlier = changes.filter(key=change.key, idempotency_key=change.idempotency_key).first()
    if earlier is None:
        return None
    if (earlier.profile_slug, earlier.sent) != (change.profile_slug, change.sent):
        raise Conflict("idempotencyKey: a different request has used this key.")
    if earlier.status == Status.DENIED:
        raise Forbidden("An owner has denied this change.", code="owner_denied")
    # It takes the earlier row's place. Django always inserts a new instance whose key has a default.
    change.pk, change._state.adding = earlier.pk, False
    return earlier.result


def _base(change: AgentChange, fields: NewProfile | ProfileUpdate) -> Revision | None:
    if isinstance(fields, NewProfile):
        require_free_id(change.account_id, change.profile_slug)
        return None
    profile = profile_get(change.account_id, change.profile_slug)
    require_generation(profile, fields.expected_generation)
    return profile.revision


def _save(change: AgentChange, actor: Actor) -> None:
    who: dict[str, Any] = {"account_id": change.account_id, "actor": actor}
    if change.base_revision_id:
        profile = profile_update(**who, profile_id=change.profile_slug, fields=ProfileUpdate(**change.sent))
    else:
        profile = profile_create(**who, fields=NewProfile(**change.sent), active=False)
    change.status, change.result = Status.SAVED, shapes.Profile.shaped(present.profile(profile))
    change.save()


def _propose(change: AgentChange) -> AgentChange | None:
    """The proposal that now waits for this change, or None if the inbox is full."""
    waiting = proposal_list(change.account_id)
    live = [other for other, is_stale in waiting if not is_stale]
    proposal = next((one for one in live if (one.profile_slug, one.sent) == (change.profile_slug, change.sent)), None)
    if proposal is None and len(live) < MAX_WAITING:
        if len(waiting) >= MAX_WAITING:
            _waiting(change.account_id).exclude(pk__in=[one.pk for one in live]).delete()
        proposal, change.status = change, Status.WAITING
        change.save()
    _audit(proposal or change, ACTOR, "approval_required")
    return proposal


def _approval_required(names: list[str], fate: str, **facts: Any) -> ApprovalRequired:
    reasons = " ".join(ESCALATIONS[name] for name in names)
    return ApprovalRequired(f"This needs an owner's approval. {reasons} {fate}", escalations=names, **facts)


def _audit(change: AgentChange, actor: Actor, verb: str) -> None:
    audit_record(
        account_id=change.account_id,
        actor=actor,
        action=f"model_profile.{verb}",
        subject_type="model_profile",
        subject_id=change.profile_slug,
        details={
            "proposalId": change.pk if change.status else None,
            "escalations": ", ".join(change.escalations),
            "apiKey": str(change.key),
        },
    )
