"""Today's and this month's spend beside the policies that limit it, as the panel and the JSON route show it."""

from collections.abc import Mapping
from dataclasses import dataclass

from accounts import clock
from accounts.models import ApiKey
from budgets.ledger.batch import bring_up_to_date
from budgets.models import Budget, SpendPolicy
from budgets.policies import DEFAULT_WARN_PERCENT, WHOLE_ACCOUNT, limits_in_force, policy_list
from budgets.rules import scopes
from budgets.rules.scopes import Owner
from budgets.rules.thresholds import State, threshold_state
from models_app.selectors import profile_names
from models_app.static_profiles import static_profiles


@dataclass(frozen=True)
class Window:
    owner: Owner
    label: str
    # "day" or "month".
    period: str
    # Its limit is the one in force. It is unsaved where nothing has been counted yet.
    budget: Budget
    policy: SpendPolicy | None
    can_have_policy: bool
    # A key's own daily limit. The lower of this and the policy's is in force.
    key_limit: int | None

    @property
    def warn_percent(self) -> int:
        return self.policy.warn_percent if self.policy else DEFAULT_WARN_PERCENT

    @property
    def state(self) -> State | None:
        if self.budget.limit is None:
            return None
        return threshold_state(self.budget.committed, limit=self.budget.limit, warn_percent=self.warn_percent)


@dataclass(frozen=True)
class Names:
    """What the account's profiles and keys are called."""

    profiles: dict[str, str]
    keys: dict[str, ApiKey]

    @classmethod
    def of(cls, account_id: int) -> "Names":
        keys = ApiKey.objects.filter(account_id=account_id).order_by("label", "pk")
        return cls(profile_names(account_id), {key.pk: key for key in keys})

    def label(self, owner: Owner) -> str:
        scope, subject = owner
        if scope == scopes.PROFILE:
            name = self.profiles.get(subject)
            return f"{name} ({subject})" if name else f"{subject} (profile deleted)"
        if scope == scopes.KEY:
            key = self.keys.get(subject)
            return f"API key {key or subject}{f', {key.status}' if key and key.status != 'active' else ''}"
        return f"Customer {subject}" if scope == scopes.CUSTOMER else "All runs"


@dataclass(frozen=True)
class Summary:
    windows: list[Window]
    policies: list[SpendPolicy]
    names: Names


def _windows(owner: Owner, names: Names, policies: list[SpendPolicy], budgets: Mapping[str, Budget]) -> list[Window]:
    scope, subject = owner
    key = names.keys.get(subject) if scope == scopes.KEY else None
    can_have_policy = scope != scopes.PROFILE or subject in names.profiles
    windows = []
    for kind, period in scopes.periods(clock.now_ms()):
        policy = next((one for one in policies if (one.scope, one.subject, one.period) == (*owner, kind)), None)
        key_limit = key.daily_limit_micros if key and kind == "day" else None
        budget = budgets.get(scopes.budget_key(*owner, period))
        budget = budget or Budget(period=period, settled=0, reserved=0, unreconciled=0)
        budget.limit = limits_in_force([policy] if policy else [], [key] if key else []).get((*owner, kind))
        windows.append(Window(owner, names.label(owner), kind, budget, policy, can_have_policy, key_limit))
    return windows


def _budgets_of(account_id: int, owners: list[Owner]) -> dict[str, Budget]:
    keys = [scopes.budget_key(*owner, period) for owner in owners for _, period in scopes.periods(clock.now_ms())]
    return {budget.key: budget for budget in Budget.objects.filter(account_id=account_id, key__in=keys)}


def account_windows(account_id: int) -> list[Window]:
    """The whole account's day and month."""
    policies = list(policy_list(account_id).filter(scope=scopes.ACCOUNT))
    return _windows(WHOLE_ACCOUNT, Names({}, {}), policies, _budgets_of(account_id, [WHOLE_ACCOUNT]))


def spend_summary(account_id: int) -> Summary:
    """The account, then whatever has a policy, each profile with spend this month, and each key near its own limit.

    At most six queries, however many there are.
    """
    bring_up_to_date(account_id)
    names, policies = Names.of(account_id), list(policy_list(account_id))
    limited = dict.fromkeys((policy.scope, policy.subject) for policy in policies)
    customers = [owner for owner in limited if owner[0] == scopes.CUSTOMER]
    stored = Budget.objects.filter(
        account_id=account_id,
        scope__in=(scopes.ACCOUNT, scopes.PROFILE, scopes.KEY),
        period__in=[period for _, period in scopes.periods(clock.now_ms())],
    )
    budgets = {budget.key: budget for budget in stored} | _budgets_of(account_id, customers)
    spending = {(budget.scope, budget.subject) for budget in budgets.values() if budget.committed}

    # A static profile counts only against the account, and is not to be taken for a deleted one.
    static = static_profiles(account_id).keys() - names.profiles.keys()
    shown = {subject for scope, subject in spending if scope == scopes.PROFILE} - static
    shown |= {subject for scope, subject in limited if scope == scopes.PROFILE}
    profile_ids = [*(saved for saved in names.profiles if saved in shown), *sorted(shown - names.profiles.keys())]
    keys = [owner for key_id in names.keys if (owner := (scopes.KEY, key_id)) in limited or owner in spending]

    windows = []
    for owner in [WHOLE_ACCOUNT, *((scopes.PROFILE, one) for one in profile_ids), *keys, *customers]:
        day, month = _windows(owner, names, policies, budgets)
        if owner[0] != scopes.KEY or owner in limited or day.state in ("warning", "exceeded"):
            windows += [day, month]
    return Summary(windows, policies, names)
