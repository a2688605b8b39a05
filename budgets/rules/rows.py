"""The ledger's rows. Each mirrors the table of the same name in `budgets.models`. Times are epoch milliseconds."""

from itertools import chain
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from msgspec import Struct

# A row's id is its account's id followed by a serial number. So ids need no round trip to the database, rise with
# time, and keep an account's rows side by side.
SERIAL_BITS = 40

USD = "usd"
INPUT_TOKENS = "input_tokens"
OUTPUT_TOKENS = "output_tokens"

TOKEN_KINDS = ("input", "cache_read", "cache_write", "cache_write_1h", "output", "reasoning")
FIGURES = ("calls", "units", "micros", "priced_calls", "list_price", *TOKEN_KINDS)

HELD = "held"
SETTLED = "settled"
RELEASED = "released"
EXPIRED = "expired"
UNRECONCILED = "unreconciled"


class Amounts(NamedTuple):
    """What a call holds or costs. `cost` is in its run's unit; only model calls count tokens."""

    cost: int
    input_tokens: int = 0
    output_tokens: int = 0

    def counted_in(self, unit: str) -> int:
        return self[METERS.get(unit, 0)]


# Which of `Amounts` a budget counts, where that is not the cost.
METERS = {INPUT_TOKENS: 1, OUTPUT_TOKENS: 2}

# A budget's id, and what is added to its settled, reserved and unreconciled counters.
Move = tuple[int, int, int, int]


class Row(Struct, kw_only=True, gc=False):
    # Columns that find one row within an account.
    unique: ClassVar[tuple[str, ...]] = ()
    # Columns that never change once the row is stored.
    fixed: ClassVar[tuple[str, ...]] = ()

    id: int = 0
    account_id: int = 0

    def links(self) -> "list[Want]":
        """The rows that whoever reads this one will need next."""
        return []


# A kind of row, one of its columns, and a value.
Want = tuple[type[Row], str, Any]


class Head(Row, kw_only=True):
    """One per account. Its id is the account's."""

    serial: int = 0
    # Random, and new with every change, so a writer can tell that the rows it remembers are still current.
    version: int = 0
    # No hold or run of the account expires before this.
    next_expiry_ms: int | None = None
    blocked_total: int = 0
    overrun_total: int = 0


class Counters:
    """What follows from a budget's limit and counters, for this struct and the Django model alike."""

    __slots__ = ()

    if TYPE_CHECKING:
        limit: Any
        settled: Any
        reserved: Any
        unreconciled: Any

    @property
    def used(self) -> int:
        return self.settled + self.unreconciled  # type: ignore[no-any-return]

    @property
    def committed(self) -> int:
        return self.settled + self.unreconciled + self.reserved  # type: ignore[no-any-return]

    @property
    def balance(self) -> int | None:
        """What is left: negative after an overrun, None without a limit."""
        return None if self.limit is None else self.limit - self.committed

    @property
    def remaining(self) -> int | None:
        return None if self.limit is None else max(self.limit - self.committed, 0)


class Budget(Row, Counters, kw_only=True):
    unique = ("key",)
    fixed = ("key", "scope", "subject", "period", "unit", "created_ms")

    key: str
    scope: str
    subject: str
    period: str
    unit: str
    limit: int | None
    settled: int = 0
    reserved: int = 0
    unreconciled: int = 0
    # The windows that admitted a spawned run. They hold its whole cap while it is open, and follow its spend after.
    backer_ids: list[int] = []
    is_open: bool = True
    # What operators have added to a limit that otherwise follows a profile.
    granted: int = 0
    warn_percent: int = 0
    # How far its alerts have gone under the present limit.
    alert_level: int = 0
    created_ms: int
    updated_ms: int

    def links(self) -> list[Want]:
        return [(Budget, "id", backer_id) for backer_id in self.backer_ids]


class Run(Row, kw_only=True):
    unique = ("task_ref",)
    fixed = ("task_ref", "unit", "budget_id", "parent_id", "opened_by", "created_ms")

    task_ref: str
    agent_id: str
    customer_id: str
    unit: str
    budget_id: int
    # Everything that its calls draw on but windows: its own budgets, then its ancestors'.
    budget_ids: list[int]
    parent_id: int | None = None
    opened_by: str
    # Set in a spawned run and its descendants: the profile whose windows already hold the cap.
    admitted_profile_id: str = ""
    idle_ms: int | None = None
    expires_ms: int | None = None
    closed_ms: int | None = None
    stop_reason: str = ""
    # The task_ref of the nearest stopped run among itself and its ancestors.
    halted_by: str = ""
    # For each loop that was noticed, how often it had repeated when it last paused the run.
    loops: dict[str, int] = {}
    # By profile id, the budgets for that profile's limits on cost, input and output.
    profile_budget_ids: dict[str, list[int]] = {}
    is_refusing: bool = False
    refused_budget_id: int | None = None
    calls: int = 0
    refusals: int = 0
    usage_missing_calls: int = 0
    unpriced_calls: int = 0
    list_price: int = 0
    recent_costs: list[int] = []
    by_model: dict[str, list[int]] = {}
    by_step: dict[str, list[int]] = {}
    # A bounded sample of its history: milliseconds since it opened, and what it had used by then.
    trail: list[tuple[int, int]] = []
    created_ms: int

    def links(self) -> list[Want]:
        return [(Budget, "id", budget_id) for budget_id in chain(self.budget_ids, *self.profile_budget_ids.values())]


class Call(Row, kw_only=True):
    """A hold and how it ended, or spend that no hold covered."""

    unique = ("preflight_key", "event_key")
    fixed = ("source", "run_id", "task_ref", "agent_id", "customer_id", "key_id", "held", "draws", "created_ms")

    source: str
    state: str = HELD
    run_id: int | None = None
    task_ref: str = ""
    agent_id: str
    customer_id: str
    key_id: str = ""
    profile_id: str = ""
    unit: str
    held: int = 0
    charged: int = 0
    overrun: int = 0
    draws: list[tuple[int, int]] = []
    # These five are set only while the hold is open, which keeps their indexes small.
    holder_id: int | None = None
    expires_ms: int | None = None
    preflight_key: str | None = None
    replay: dict[str, Any] | None = None
    process_id: str | None = None
    reservation_id: str = ""
    event_key: str | None = None
    provider: str = ""
    model: str = ""
    step: str = ""
    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0
    output: int = 0
    reasoning: int = 0
    list_price: int | None = None
    price_version: str = ""
    unpriced_reason: str = ""
    usage_missing: bool = False
    details: dict[str, Any] | None = None
    created_ms: int
    ended_ms: int | None = None

    def links(self) -> list[Want]:
        budgets: list[Want] = [(Budget, "id", budget_id) for budget_id, _ in self.draws]
        return [*budgets, (Run, "id", self.run_id)] if self.run_id else budgets


class Entry(Row, kw_only=True):
    """Append-only. The sum of all moves on a budget equals its counters."""

    kind: str
    call_id: int | None
    moves: list[Move]
    created_ms: int


class Decision(Row, kw_only=True):
    """A refusal or an overrun. Repeats of it share one row, which keeps the latest figures."""

    unique = ("key",)

    key: str
    position: int = 0
    run_id: int | None
    task_ref: str
    agent_id: str
    customer_id: str
    source: str
    reason: str
    blocked: bool
    refused_by: str
    subject: str
    unit: str
    limit: int
    asked: int = 0
    settled: int = 0
    reserved: int = 0
    unreconciled: int = 0
    response: dict[str, Any] = {}
    count: int = 0
    first_ms: int
    last_ms: int = 0


class Total(Row, kw_only=True):
    """What one agent, customer, key, profile, model or run was charged in a period.

    The writer never reads these. It writes what a batch adds, and the database adds that to the stored row.
    """

    identity: ClassVar[tuple[str, ...]] = ("dimension", "span", "day", "value")

    dimension: str
    # "day", "month" or "ever".
    span: str
    # The period's first day, counted from 1970.
    day: int
    value: str
    # The entries behind this row have serials between these two.
    first_serial: int
    last_serial: int
    calls: int
    units: int
    micros: int
    priced_calls: int
    list_price: int
    input: int
    cache_read: int
    cache_write: int
    cache_write_1h: int
    output: int
    reasoning: int


class TopUp(Row, kw_only=True):
    """A request to raise one of a run's limits. Only a limit's latest request has a key."""

    unique = ("key",)

    key: str | None
    run_id: int
    budget_id: int
    agent_id: str
    refused_by: str
    subject: str
    unit: str
    limit: int
    amount: int
    # Empty when a refusal raised it.
    reason: str = ""
    status: str
    granted: int = 0
    created_ms: int
    decided_ms: int | None = None


class StepBaseline(Row, kw_only=True):
    unique = ("key",)

    key: str
    samples: list[int] = []
