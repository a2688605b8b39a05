"""Spend policies: limits on the UTC days and months of an account or of a profile id."""

from django.db.models import QuerySet

from accounts.audit import Actor, audit_record
from accounts.configuration import configuration_change
from accounts.errors import Conflict, InvalidInput, LimitExceeded, NotFound
from budgets.models import SpendPolicy
from budgets.rules import scopes
from models_app.selectors import profile_list
from models_app.static_profiles import static_profiles

DEFAULT_WARN_PERCENT = 80
MAX_POLICIES = 64
PERIOD_WORDS = {"day": "daily", "month": "monthly"}


def window_limits(account_id: int) -> dict[tuple[str, str, str], int]:
    policies = SpendPolicy.objects.filter(account_id=account_id)
    return {(policy.scope, policy.subject, policy.period): policy.limit_micros for policy in policies}


def policy_list(account_id: int) -> QuerySet[SpendPolicy]:
    policies = SpendPolicy.objects.filter(account_id=account_id, scope__in=(scopes.ACCOUNT, scopes.PROFILE))
    return policies.order_by("subject", "period")


def policy_find(account_id: int, profile_id: str, period: str) -> SpendPolicy | None:
    """Here and below, an empty `profile_id` means the whole account."""
    return policy_list(account_id).filter(subject=profile_id, period=period).first()


def policy_create(
    *, account_id: int, actor: Actor, profile_id: str, period: str, limit_micros: int, warn_percent: int | None
) -> SpendPolicy:
    with configuration_change(account_id):
        if profile_id:
            _require_saved_profile(account_id, profile_id)
        if policy_find(account_id, profile_id, period):
            owner = f"The profile {profile_id}" if profile_id else "The account"
            raise Conflict(f"{owner} already has a {PERIOD_WORDS[period]} limit. Edit that limit instead.")
        if policy_list(account_id).count() >= MAX_POLICIES:
            raise LimitExceeded(f"An account can have at most {MAX_POLICIES} spend limits. Delete one first.")
        policy = SpendPolicy.objects.create(
            account_id=account_id,
            scope=scopes.PROFILE if profile_id else scopes.ACCOUNT,
            subject=profile_id,
            period=period,
            limit_micros=limit_micros,
            warn_percent=warn_percent or DEFAULT_WARN_PERCENT,
        )
        _audit(policy, actor, "created")
    return policy


def policy_update(
    *,
    account_id: int,
    actor: Actor,
    policy_id: str,
    expected_generation: int,
    profile_id: str,
    period: str,
    limit_micros: int,
    warn_percent: int | None,
) -> SpendPolicy:
    """The spend belongs to the window and not to its limit, so it stays."""
    with configuration_change(account_id):
        policy = policy_list(account_id).filter(pk=policy_id).first()
        if policy is None and policy_find(account_id, profile_id, period):
            raise Conflict("This limit was deleted and a new one took its place. Review the new limit and save again.")
        if policy is None:
            raise NotFound("This limit was deleted. Add it again if you still want it.")
        if (policy.subject, policy.period) != (profile_id, period):
            raise InvalidInput("A limit keeps its scope and period. To move it, delete it and add a new one.")
        _require_generation(policy, expected_generation)
        policy.limit_micros, policy.warn_percent = limit_micros, warn_percent or policy.warn_percent
        policy.generation += 1
        policy.save()
        _audit(policy, actor, "updated")
    return policy


def policy_delete(*, account_id: int, actor: Actor, policy_id: str, expected_generation: int) -> SpendPolicy:
    with configuration_change(account_id):
        stored = policy_list(account_id).filter(pk=policy_id)
        policy = stored.first()
        if policy is None:
            raise NotFound("There is no such limit. It may already have been deleted.")
        _require_generation(policy, expected_generation)
        stored.delete()
        _audit(policy, actor, "deleted")
    return policy


def _require_saved_profile(account_id: int, profile_id: str) -> None:
    if profile_list(account_id).filter(slug=profile_id).exists():
        return
    if profile_id in static_profiles(account_id):
        raise NotFound(f"{profile_id} is a static profile. Its runs count only against the account's limits.")
    raise NotFound(f"There is no saved profile {profile_id}.")


def _require_generation(policy: SpendPolicy, expected: int) -> None:
    if policy.generation != expected:
        raise Conflict(
            "This limit has changed since you opened it. Review its current values and try again.",
            currentGeneration=policy.generation,
        )


def _audit(policy: SpendPolicy, actor: Actor, change: str) -> None:
    audit_record(
        account_id=policy.account_id,
        actor=actor,
        action=f"model_spend_policy.{change}",
        subject_type="model_spend_policy",
        subject_id=policy.pk,
        generation=policy.generation,
        details={
            "profileId": policy.subject or None,
            "period": policy.period,
            "limitMicros": policy.limit_micros,
            "warnPercent": policy.warn_percent,
        },
    )
