"""Today's and this month's spend beside the policies that limit it, as the panel and the JSON route show it."""

from dataclasses import dataclass

from accounts import clock
from budgets.ledger.batch import bring_up_to_date
from budgets.models import Budget, SpendPolicy
from budgets.policies import policy_list
from budgets.rules import scopes
from budgets.rules.thresholds import State, threshold_state
from models_app.selectors import profile_names
from models_app.static_profiles import static_profiles


@dataclass(frozen=True)
class Window:
    # Empty for the account's own.
    profile_id: str
    label: str
    # "day" or "month".
    period: str
    # Its limit is the policy's. It is unsaved where nothing has been counted yet.
    budget: Budget
    policy: SpendPolicy | None
    can_have_policy: bool

    @property
    def state(self) -> State | None:
        if self.policy is None:
            return None
        limit, warn_percent = self.policy.limit_micros, self.policy.warn_percent
        return threshold_state(self.budget.committed, limit=limit, warn_percent=warn_percent)


@dataclass(frozen=True)
class Summary:
    windows: list[Window]
    policies: list[SpendPolicy]
    profile_names: dict[str, str]


def scope_label(profile_id: str, names: dict[str, str]) -> str:
    if not profile_id:
        return "All runs"
    return f"{names[profile_id]} ({profile_id})" if profile_id in names else f"{profile_id} (profile deleted)"


def spend_summary(account_id: int) -> Summary:
    """The account, then each profile that has a policy or spend this month. Four queries, however many there are."""
    bring_up_to_date(account_id)
    periods = dict(scopes.periods(clock.now_ms()))
    names = profile_names(account_id)
    policies = {(policy.subject, policy.period): policy for policy in policy_list(account_id)}
    stored = Budget.objects.filter(
        account_id=account_id, scope__in=(scopes.ACCOUNT, scopes.PROFILE), period__in=periods.values()
    )
    budgets = {(budget.subject, budget.period): budget for budget in stored}

    # A static profile counts only against the account, and is not to be taken for a deleted one.
    static = static_profiles(account_id).keys() - names.keys()
    shown = {budget.subject for budget in budgets.values() if budget.committed} - static
    shown |= {subject for subject, _ in policies}
    deleted = sorted(shown - {"", *names})

    windows = []
    for profile_id in ["", *(saved for saved in names if saved in shown), *deleted]:
        label, is_live = scope_label(profile_id, names), not profile_id or profile_id in names
        for kind, period in periods.items():
            policy = policies.get((profile_id, kind))
            budget = budgets.get((profile_id, period)) or Budget(period=period, settled=0, reserved=0, unreconciled=0)
            budget.limit = policy.limit_micros if policy else None
            windows.append(Window(profile_id, label, kind, budget, policy, is_live))
    return Summary(windows, list(policies.values()), names)
