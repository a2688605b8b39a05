"""Everything that the client raises. Whichever it is, the call was not approved."""

from typing import Any


class AgentBillError(Exception):
    """`status` and `body` are the server's answer, where there was one; `code` is its `error`."""

    def __init__(self, message: str, status: int | None = None, body: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.body = body or {}
        self.code: str | None = self.body.get("error")


class ConfigurationError(AgentBillError, ValueError):
    """The key or the address cannot be used. Nothing was sent."""


class UnavailableError(AgentBillError):
    """The server gave no decision, even after retries."""


class AuthenticationError(AgentBillError):
    """The key is unknown, revoked or expired, or the lease has ended."""


class TaskCeilingRequiredError(AgentBillError):
    """The run does not exist, and the preflight gave no ceiling to open it with."""


class RefusedError(AgentBillError):
    """A limit said no. Amounts are in that limit's unit: micro-dollars where it counts money."""

    def __init__(self, message: str, status: int | None = None, body: dict[str, Any] | None = None) -> None:
        super().__init__(message, status, body)
        fact = self.body.get
        self.reason: str | None = fact("reason") or self.code
        self.refused_by: str | None = fact("refused_by")
        self.refused_by_id: str | None = fact("refused_by_id")
        self.limit: int | None = fact("limit")
        self.settled: int | None = fact("settled")
        self.reserved: int | None = fact("reserved")
        self.unreconciled: int | None = fact("unreconciled")
        self.asked: int | None = fact("asked")
        self.resets_at: str | None = fact("resets_at")
        self.run_url: str | None = fact("run_url")
        self.ceiling: int | None = fact("ceiling")
        self.estimated_units: int | None = fact("estimated_units")
        self.remaining_units: int | None = fact("remaining_units")
        self.headroom_micros: int | None = fact("headroom_micros")
        self.task_ref: str | None = fact("task_ref")
        self.task_ceiling: int | None = fact("task_ceiling")
        self.task_used_units: int | None = fact("task_used_units")
        self.task_remaining_units: int | None = fact("task_remaining_units")


class TaskCeilingExceededError(RefusedError):
    """The run, or an ancestor of it, has no room for the call or has ended."""


class CeilingExceededError(RefusedError):
    """One call's estimate is above the per-call ceiling."""


class BudgetExhaustedError(RefusedError):
    """A customer's balance, or a daily or monthly limit, has no room."""


BY_CODE: dict[str, type[AgentBillError]] = {
    "task_ceiling_exceeded": TaskCeilingExceededError,
    "ceiling_exceeded": CeilingExceededError,
    "budget_exhausted": BudgetExhaustedError,
    "limit_exceeded": BudgetExhaustedError,
    "task_ceiling_required": TaskCeilingRequiredError,
}


def refusal(body: dict[str, Any]) -> AgentBillError:
    reason = body.get("reason")
    message = body.get("message") or f"The server did not approve the call (reason: {reason})."
    return BY_CODE.get(str(reason), RefusedError)(message, 200, body)


def failure(status: int, body: dict[str, Any]) -> AgentBillError:
    if str(body.get("error")) in BY_CODE:
        kind = BY_CODE[body["error"]]
    elif status >= 500 or status in (408, 429):
        kind = UnavailableError
    else:
        kind = {401: AuthenticationError, 402: RefusedError}.get(status, AgentBillError)
    what = "a redirect, which is never followed" if 300 <= status < 400 else "something that AgentBill does not send"
    return kind(body.get("message") or f"The server answered {status} with {what}. Check its address.", status, body)
