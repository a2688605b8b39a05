"""The protocol's requests. A default of 0 or "" stands for a field that was not sent; null is never valid for it."""

import math
import re
from decimal import Decimal
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from accounts.errors import InvalidRequest, Problem, Unprocessable
from accounts.ids import ID_PATTERN, ID_RULE, MAX_ID_LENGTH
from accounts.money import MICROS_PER_DOLLAR
from budgets.rules.rows import USD
from budgets.services import MAX_UNITS


def whole(lowest: int, highest: int) -> Meta:
    return Meta(ge=lowest, le=highest, description=f"a whole number from {lowest} to {highest}")


Id = Annotated[str, Meta(min_length=1, max_length=MAX_ID_LENGTH, pattern=ID_PATTERN, description=ID_RULE)]
IdOrEmpty = Annotated[str, Meta(max_length=MAX_ID_LENGTH, pattern=ID_PATTERN, description=f"empty, or {ID_RULE}")]
# The SDKs build it from an agent's id, so it has to be longer than one.
EventKey = Annotated[
    str,
    Meta(min_length=1, max_length=256, pattern=ID_PATTERN, description=ID_RULE.replace(str(MAX_ID_LENGTH), "256")),
]
Positive = Annotated[int, whole(1, MAX_UNITS)]
Count = Annotated[int, whole(0, MAX_UNITS)]
Dollars = Annotated[float, Meta(ge=0.000001, le=1_000_000, description="a number from 0.000001 to 1000000")]
Cost = Annotated[float, Meta(ge=0, le=1_000_000)]
Unit = Annotated[Literal["unit", "token", "usd"], Meta(description="unit, token or usd")]
Flag = Annotated[bool, Meta(description="true or false")]
Uuid = Annotated[str, Meta(pattern=r"(?i)^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\Z")]
PageSize = Annotated[int, whole(1, 200)]
NOT_SENT: Any = ""


def micros(field: str, dollars: float) -> int | None:
    """Forgives the noise of binary fractions, such as 0.30000000000000004, but not a real seventh decimal."""
    amount = round(Decimal(str(dollars)), 7) * MICROS_PER_DOLLAR
    if amount != int(amount):
        raise Unprocessable(f"{field}: must have at most six decimal places.")
    return int(amount) or None


def spent_micros(dollars: float | None) -> int | None:
    """Rounded up, not refused as a limit would be: the money is already spent."""
    return None if dollars is None else math.ceil(round(Decimal(str(dollars)), 12) * MICROS_PER_DOLLAR)


def ceiling_and_unit(units: tuple[str, int], dollars: tuple[str, float], unit: str) -> tuple[int | None, str]:
    """Each of the first two is a field's name and its value."""
    if dollars[1] and (units[1] or unit not in ("", USD)):
        raise Unprocessable(f"{dollars[0]}: cannot come with {units[0]}, or with a unit other than usd.")
    return (micros(*dollars), USD) if dollars[1] else (units[1] or None, unit)


def path_ref(scope: Any) -> str:
    ref: str = scope["path_params"]["ref"]
    if re.search(rb"%(?![0-9a-fA-F]{2})", scope.get("raw_path") or b""):
        raise InvalidRequest("task_ref: the path has broken percent-encoding.")
    if len(ref) > MAX_ID_LENGTH:
        raise UriTooLong(f"task_ref: must be {ID_RULE}.")
    if not ref or not re.match(ID_PATTERN, ref):
        raise Unprocessable(f"task_ref: must be {ID_RULE}.")
    return ref


class UriTooLong(Problem):
    status = 414
    code = "uri_too_long"


# A misspelt limit must not pass as no limit.
class PreflightBody(Struct, forbid_unknown_fields=True):
    agent_id: Id
    customer_id: IdOrEmpty = ""
    estimated_units: Positive = 0
    ceiling: Positive = 0
    task_ref: Id = ""
    task_ceiling: Positive = 0
    task_ceiling_usd: Dollars = 0
    unit: Unit = NOT_SENT
    estimated_usd: Dollars = 0
    idempotency_key: Id = ""


class EventBody(Struct):
    customer_id: Id
    event_type: Id
    idempotency_key: EventKey
    units: Count = 1
    cost_usd: Annotated[Cost | None, Meta(description="a number from 0 to 1000000, or null")] = None
    success: Flag = True
    task_ref: Id = ""
    reservation_id: Annotated[Uuid | None, Meta(description="a UUID or null")] = None
    usage_missing: Flag = False
    metadata: Annotated[dict[str, Any], Meta(description="an object")] = {}


class CeilingBody(Struct):
    ceiling_units: Positive = 0
    ceiling_usd: Dollars = 0
    unit: Unit = NOT_SENT
    agent_id: Id = ""


class BudgetQuery(Struct):
    customer_id: Id


class BudgetBody(Struct):
    customer_id: Id
    limit_units: Annotated[Count | None, Meta(description=f"a whole number from 0 to {MAX_UNITS}, or null")]


class CheckpointBody(Struct):
    agent_id: Id
    units_so_far: Count
    ceiling: Positive = 0
    customer_id: IdOrEmpty = ""


class StepBody(Struct):
    agent_id: Id
    step_name: Id
    units: Positive
    customer_id: IdOrEmpty = ""


class TasksQuery(Struct):
    agent_id: Id = ""
    limit: PageSize = 50
    sort: Annotated[Literal["created", "used"], Meta(description="created or used")] = "created"


class DecisionsQuery(Struct):
    agent_id: Id = ""
    task_ref: Id = ""
    limit: PageSize = 50


class CustomersQuery(Struct):
    limit: Annotated[int, whole(1, 500)] = 200
    cursor: Id = ""


class UsageQuery(Struct):
    by: Annotated[Literal["event_type"], Meta(description="event_type")] = "event_type"
    days: Annotated[int, whole(1, 90)] = 30
    limit: PageSize = 50
