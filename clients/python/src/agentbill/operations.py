"""What can be asked of the server. The clients offer each of these as a method."""

import secrets
import time
from collections.abc import Sequence
from typing import Any, Literal, Required, TypedDict, Unpack
from urllib.parse import quote

from agentbill.answers import Approval, BudgetRequest, Lease, Recorded, Task
from agentbill.errors import UnavailableError, refusal
from agentbill.exchange import Steps, exchange
from agentbill.settings import Settings


class Estimate(TypedDict, total=False):
    """The arguments of `preflight`, `hold` and `gate`."""

    agent_id: Required[str]
    task_ref: str | None
    task_ceiling: int | None
    task_ceiling_usd: float | None
    unit: Literal["unit", "token", "usd"] | None
    estimated_units: int | None
    estimated_usd: float | None
    customer_id: str | None
    ceiling: int | None


def new_key() -> str:
    return secrets.token_hex(16)


def segment(name: str) -> str:
    # Dots too: a bare ".." would be resolved away before it is sent.
    return quote(str(name), safe="").replace(".", "%2E")


def preflight(
    settings: Settings, *, idempotency_key: str | None = None, **estimate: Unpack[Estimate]
) -> Steps[Approval]:
    """Holds the estimate, or raises. Follow it with `record`."""
    fields: dict[str, Any] = {**estimate, "idempotency_key": idempotency_key or new_key()}
    if fields.get("ceiling") is None:
        fields["ceiling"] = settings.ceiling
    body = yield from exchange(settings, "POST", "/preflight", fields)
    if body.get("approved") is not True:
        raise refusal(body)
    return Approval.read(body)


def record(
    settings: Settings,
    *,
    agent_id: str,
    task_ref: str | None = None,
    units: int = 1,
    cost_usd: float | None = None,
    success: bool = True,
    reservation_id: str | None = None,
    customer_id: str | None = None,
    usage_missing: bool | None = None,
    metadata: dict[str, Any] | None = None,
    idempotency_key: str | None = None,
) -> Steps[Recorded]:
    """Charges what a call used and ends its hold. With `success=False` it only ends the hold."""
    fields = {
        "event_type": agent_id,
        "task_ref": task_ref,
        "units": units,
        "cost_usd": cost_usd,
        "success": success,
        "reservation_id": reservation_id,
        "customer_id": customer_id or "default",
        "usage_missing": usage_missing,
        "metadata": metadata,
        "idempotency_key": idempotency_key or new_key(),
    }
    return Recorded.read((yield from exchange(settings, "POST", "/events", fields)))


def get_task(settings: Settings, task_ref: str) -> Steps[Task]:
    """A run's figures, with their breakdown by model and step."""
    return Task.read((yield from exchange(settings, "GET", f"/tasks/{segment(task_ref)}")))


def current_run(settings: Settings) -> Steps[Task]:
    """The run of the lease that this client uses as its key. Reading it keeps the lease alive."""
    return Task.read((yield from exchange(settings, "GET", "/runs/current")))


def spawn(
    settings: Settings,
    *,
    profile_id: str,
    task_ref: str | None = None,
    agent_id: str | None = None,
    max_cost_micros: int | None = None,
    max_input_tokens: int | None = None,
    max_output_tokens: int | None = None,
    proxy_operations: Sequence[str] | None = None,
    ttl_seconds: int | None = None,
    idempotency_key: str | None = None,
) -> Steps[Lease]:
    """Opens a dollar run on a model profile and gives its lease. A client that uses a lease opens a child run."""
    fields = {
        "profile_id": profile_id,
        "task_ref": task_ref,
        "agent_id": agent_id,
        "max_cost_micros": max_cost_micros,
        "max_input_tokens": max_input_tokens,
        "max_output_tokens": max_output_tokens,
        "proxy_operations": None if proxy_operations is None else list(proxy_operations),
        "ttl_seconds": ttl_seconds,
        "idempotency_key": idempotency_key or new_key(),
    }
    return Lease.read((yield from exchange(settings, "POST", "/runs", fields)))


def close_run(settings: Settings, task_ref: str) -> Steps[Task]:
    """Ends a run and its children, and frees what they did not spend."""
    return Task.read((yield from exchange(settings, "POST", f"/runs/{segment(task_ref)}/close")))


def request_more(
    settings: Settings, task_ref: str, *, reason: str, amount: int | None = None, amount_usd: float | None = None
) -> Steps[BudgetRequest]:
    """Asks an operator to raise the run's ceiling by `amount`, in the run's unit, or by `amount_usd`."""
    fields = {"amount": amount, "amount_usd": amount_usd, "reason": reason}
    # A retry is safe without a key: a limit has at most one request waiting.
    body = yield from exchange(settings, "POST", f"/tasks/{segment(task_ref)}/requests", fields)
    return BudgetRequest.read(body)


def wait_for_answer(
    settings: Settings, request: BudgetRequest, *, timeout: float = 600, interval: float = 2
) -> Steps[BudgetRequest]:
    """The request once it is approved or denied, or still pending after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    path = f"/tasks/{segment(request.task_ref)}/requests/{segment(request.id)}"
    while True:
        try:
            request = BudgetRequest.read((yield from exchange(settings, "GET", path)))
        except UnavailableError:
            if time.monotonic() >= deadline:
                raise
        left = deadline - time.monotonic()
        if request.status != "pending" or left <= 0:
            return request
        yield min(interval, left)
