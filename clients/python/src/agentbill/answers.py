"""The server's answers. `body` has every field that it sent; amounts on a dollar run are micro-dollars."""

from dataclasses import dataclass, field
from typing import Any, Self

from agentbill.errors import failure


@dataclass(frozen=True, kw_only=True)
class Answer:
    body: dict[str, Any] = field(repr=False)

    @classmethod
    def read(cls, body: dict[str, Any]) -> Self:
        known = {name: body[name] for name in cls.__dataclass_fields__ if name in body}
        try:
            return cls(**known | {"body": body})
        except TypeError:
            raise failure(200, body) from None


@dataclass(frozen=True, kw_only=True)
class Approval(Answer):
    approved: bool
    reservation_id: str
    reservation_expires_at: str
    estimated_units: int | None = None
    remaining_units: int | None = None
    task_ref: str | None = None
    task_unit: str | None = None
    task_ceiling: int | None = None
    task_remaining_units: int | None = None


@dataclass(frozen=True, kw_only=True)
class Recorded(Answer):
    status: str
    event_id: str | None = None
    customer_remaining_units: int | None = None
    task_used_units: int | None = None
    task_remaining_units: int | None = None
    task_exceeded: bool = False
    charged_usd: float | None = None


@dataclass(frozen=True, kw_only=True)
class Task(Answer):
    task_ref: str
    agent_id: str
    unit: str
    ceiling_units: int
    used_units: int
    reserved_units: int
    unreconciled_units: int
    remaining_units: int
    exceeded: bool
    closed: bool
    stopped: bool = False
    breakdown: dict[str, Any] | None = field(default=None, repr=False)


@dataclass(frozen=True, kw_only=True)
class Lease(Answer):
    task_ref: str
    lease_token: str = field(repr=False)
    expires_at: str
    profile_id: str
    revision_id: str
    model: str
    api_mode: str
    proxy_operations: list[str]


@dataclass(frozen=True, kw_only=True)
class BudgetRequest(Answer):
    """A request for a higher ceiling. `status` is pending, approved or denied; an operator answers it at `url`."""

    id: str
    task_ref: str
    status: str
    amount: int
    granted: int | None = None
    unit: str
    reason: str
    url: str
