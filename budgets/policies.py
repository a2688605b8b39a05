"""Spend policies: limits on the UTC days and months of an account, a profile id, an API key or a customer."""

from collections.abc import Iterable

from django.db.models import QuerySet

from accounts.audit import Actor, audit_record
from accounts.configuration import configuration_change
from accounts.errors import Conflict, InvalidInput, LimitExceeded, NotFound
from accounts.models import ApiKey
from budgets.models import SpendPolicy
from budgets.rules import scopes
from budgets.rules.scopes import Owner
from models_app.selectors import profile_list
from models_app.static_profiles import static_profiles

DEFAULT_WARN_PERCENT = 80
WHOLE_ACCOUNT = (scopes.ACCOUNT, "")
# How many policies the scopes of each group may have together.
MAX_POLICIES = {
    "the account and its profiles": ((scopes.ACCOUNT, scopes.PROFILE), 64),
    "API keys and customers": ((scopes.KEY, scopes.CUSTOMER), 200),
}
OWNER_WORDS = {
    scopes.ACCOUNT: "The account",
    scopes.PROFILE: "The profile {}",
    scopes.KEY: "This API key",
    scopes.CUSTOMER: "The customer {}",
}
PERIOD_WORDS = {"day": "daily", "month": "monthly"}


def limits_in_force(policies: Iterable[SpendPolicy], keys: Iterable[ApiKey]) -> dict[tuple[str, str, str], int]:
    """By scope, subject and period. A key's day has the lower of its policy and its own daily limit."""
    limits = {(policy.scope, policy.subject, policy.period): policy.limit_micros for policy in policies}
    for key in keys:
        if (own := key.daily_limit_micros) is not None:
            day = (scopes.KEY, key.pk, "day")
            limits[day] = min(own, limits.get(day, own))
    return limits


def window_limits(
    account_id: int, *, key: ApiKey | None = None, is_admin: bool = False
) -> dict[tuple[str, str, str], int]:
    """A caller draws on its own key's windows. Only an admin reaches other keys', by raising a run they spawned."""
    keys = [key] if key else []
    if is_admin:
        limited = ApiKey.objects.filter(account_id=account_id, revoked_at=None).exclude(daily_limit_micros=None)
        keys += limited.only("daily_limit_micros")
    return limits_in_force(SpendPolicy.objects.filter(account_id=account_id), keys)


def policy_list(account_id: int) -> QuerySet[SpendPolicy]:
    return SpendPolicy.objects.filter(account_id=account_id).order_by("scope", "subject", "period")


def policy_find(account_id: int, owner: Owner, period: str) -> SpendPolicy | None:
    return policy_list(account_id).filter(scope=owner[0], subject=owner[1], period=period).first()


def policy_create(
    *, account_id: int, actor: Actor, owner: Owner, period: str, limit_micros: int, warn_percent: int | None
) -> SpendPolicy:
    """A customer need not have been seen yet, so that its first call is already capped."""
    scope, subject = owner
    with configuration_change(account_id):
        if scope == scopes.PROFILE:
            _require_saved_profile(account_id, subject)
        elif scope == scopes.KEY and not ApiKey.objects.filter(account_id=account_id, pk=subject).exists():
            raise NotFound("There is no such API key.")
        if policy_find(account_id, owner, period):
            who = OWNER_WORDS[scope].format(subject)
            raise Conflict(f"{who} already has a {PERIOD_WORDS[period]} limit. Edit that limit instead.")
        for name, (group, most) in MAX_POLICIES.items():
            if scope in group and policy_list(account_id).filter(scope__in=group).count() >= most:
                raise LimitExceeded(f"There can be at most {most} spend limits for {name}. Delete one first.")
        policy = SpendPolicy.objects.create(
            account_id=account_id,
            scope=scope,
            subject=subject,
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
    owner: Owner,
    period: str,
    limit_micros: int,
    warn_percent: int | None,
) -> SpendPolicy:
    """The spend belongs to the window and not to its limit, so it stays."""
    with configuration_change(account_id):
        policy = policy_list(account_id).filter(pk=policy_id).first()
        if policy is None and policy_find(account_id, owner, period):
            raise Conflict("This limit was deleted and a new one took its place. Review the new limit and save again.")
        if policy is None:
            raise NotFound("This limit was deleted. Add it again if you still want it.")
        if (policy.scope, policy.subject, policy.period) != (*owner, period):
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
            "profileId": None,
            **({f"{policy.scope}Id": policy.subject} if policy.subject else {}),
            "period": policy.period,
            "limitMicros": policy.limit_micros,
            "warnPercent": policy.warn_percent,
        },
    )
