"""JSON routes for estimated spend and the policies that limit it."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from accounts.clock import iso, to_ms
from accounts.http import MemberRequest
from accounts.json_api import Envelope, Id, Input, Micros, Output, envelope, json_router
from budgets import policies
from budgets.models import SpendPolicy
from budgets.rules import scopes
from budgets.rules.scopes import Owner, period_bounds
from budgets.rules.thresholds import State
from budgets.spend import Window, spend_summary
from models_app.inputs import Limit, ProfileId, Versioned
from models_app.views.common import acting

router = json_router(tags=["Spend"])

Period = Literal["day", "month"]
PolicyId = Annotated[str, Field(pattern=r"^msp_[A-Za-z0-9_-]{20,80}$")]


class Owned(Output):
    profile_id: str | None
    key_id: str | None = Field(None, description="Only for an API key's.")
    customer_id: str | None = Field(None, description="Only for a customer's.")


class PolicyOut(Owned):
    id: str
    period: Period
    limit_micros: int
    warn_percent: int
    generation: int
    created_at: int
    updated_at: int


class Policies(Output):
    policies: list[PolicyOut]


class WindowOut(Owned):
    scope: Literal["principal", "profile", "key", "customer"]
    period: Period
    window_starts_at: str
    window_ends_at: str
    estimated_settled_micros: int
    estimated_reserved_micros: int
    estimated_unreconciled_micros: int
    policy: PolicyOut | None
    threshold_state: State | None
    key_daily_limit_micros: int | None = Field(None, description="Only for an API key's: the key's own limit.")
    effective_limit_micros: int | None = Field(None, description="Only for an API key's: the lower of the two.")


class SummaryOut(Output):
    is_estimate: Literal[True]
    windows: list[WindowOut]


class Spend(Policies):
    summary: SummaryOut


class PolicyInput(Input):
    policy_id: PolicyId | None = None
    expected_generation: Limit | None = None
    profile_id: ProfileId | None = Field(None, description="Leave all three out to limit the whole account.")
    key_id: Id | None = None
    customer_id: Id | None = None
    period: Period
    limit_micros: Micros
    warn_percent: int | None = Field(None, ge=1, le=100, description="80 for a new policy; an update keeps it.")

    @model_validator(mode="after")
    def _new_or_opened(self) -> Self:
        if (self.policy_id is None) != (self.expected_generation is None):
            raise ValueError("Send policyId and expectedGeneration together to update a policy, or neither to add one")
        if len(self.owners()) > 1:
            raise ValueError("Send at most one of profileId, keyId and customerId")
        return self

    def owners(self) -> list[Owner]:
        named = {scopes.PROFILE: self.profile_id, scopes.KEY: self.key_id, scopes.CUSTOMER: self.customer_id}
        return [(scope, subject) for scope, subject in named.items() if subject] or [policies.WHOLE_ACCOUNT]


@router.get("/model-spend", response=Envelope[Spend])
def spend_get(request: MemberRequest) -> dict[str, Any]:
    """The current UTC day and month of the account, and of the profiles, keys and customers that the panel shows."""
    return envelope(spend_data(request.account.pk))


def spend_data(account_id: int, period: Period | None = None) -> dict[str, Any]:
    summary = spend_summary(account_id)
    windows = [_window(window) for window in summary.windows if period in (None, window.period)]
    return {
        "summary": {"is_estimate": True, "windows": windows},
        "policies": [_policy(policy) for policy in summary.policies if period in (None, policy.period)],
    }


@router.get("/model-spend/policies", response=Envelope[Policies])
def policy_list(request: MemberRequest) -> dict[str, Any]:
    return envelope({"policies": [_policy(policy) for policy in policies.policy_list(request.account.pk)]})


@router.put("/model-spend/policies", response=Envelope[PolicyOut])
def policy_save(request: MemberRequest, body: PolicyInput) -> dict[str, Any]:
    """Creates a policy, or updates the one that `policyId` names. A policy keeps its scope and period."""
    fields = {**acting(request), **body.model_dump(include={"period", "limit_micros", "warn_percent"})}
    fields["owner"] = body.owners()[0]
    if body.policy_id and body.expected_generation:
        saved = policies.policy_update(**fields, policy_id=body.policy_id, expected_generation=body.expected_generation)
    else:
        saved = policies.policy_create(**fields)
    return envelope(_policy(saved))


@router.delete("/model-spend/policies/{policy_id}", response=Envelope[PolicyOut])
def policy_delete(request: MemberRequest, policy_id: PolicyId, body: Versioned) -> dict[str, Any]:
    """Recorded spend is kept."""
    return envelope(_policy(policies.policy_delete(**acting(request), policy_id=policy_id, **dict(body))))


def _owned(scope: str, subject: str) -> dict[str, Any]:
    return {"profile_id": None, **({f"{scope}_id": subject} if subject else {})}


def _policy(policy: SpendPolicy) -> dict[str, Any]:
    return {
        **vars(policy),
        **_owned(policy.scope, policy.subject),
        "created_at": to_ms(policy.created_at),
        "updated_at": to_ms(policy.updated_at),
    }


def _window(window: Window) -> dict[str, Any]:
    starts_ms, ends_ms = period_bounds(window.budget.period)
    scope = window.owner[0]
    key_limits = {"key_daily_limit_micros": window.key_limit, "effective_limit_micros": window.budget.limit}
    return {
        "scope": "principal" if scope == scopes.ACCOUNT else scope,
        **_owned(*window.owner),
        **(key_limits if scope == scopes.KEY else {}),
        "period": window.period,
        "window_starts_at": iso(starts_ms),
        "window_ends_at": iso(ends_ms),
        "estimated_settled_micros": window.budget.settled,
        "estimated_reserved_micros": window.budget.reserved,
        "estimated_unreconciled_micros": window.budget.unreconciled,
        "policy": window.policy and _policy(window.policy),
        "threshold_state": window.state,
    }
