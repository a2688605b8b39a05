"""Spend policies: limits on the UTC days and months of an account or of a profile id."""

from budgets.models import SpendPolicy


def window_limits(account_id: int) -> dict[tuple[str, str, str], int]:
    policies = SpendPolicy.objects.filter(account_id=account_id)
    return {(policy.scope, policy.subject, policy.period): policy.limit_micros for policy in policies}
