"""Which budgets there are, and which of them a call draws on."""

from datetime import timedelta
from functools import lru_cache

from accounts.clock import DAY_MS, from_ms, to_ms
from budgets.rules.book import Book, Caller
from budgets.rules.rows import INPUT_TOKENS, OUTPUT_TOKENS, USD, Budget, Run, Want

RUN = "run"
RUN_COST = "run_cost"
RUN_INPUT = "run_input"
RUN_OUTPUT = "run_output"
CUSTOMER = "customer"
ACCOUNT = "account"
PROFILE = "profile"
KEY = "key"

PROFILE_LIMITS = (RUN_COST, RUN_INPUT, RUN_OUTPUT)
WARN_PERCENT = 80

DEFAULT_CUSTOMER = "default"

# A scope and a subject: whose window it is.
Owner = tuple[str, str]


def budget_key(scope: str, subject: str, period: str = "") -> str:
    return f"{scope}/{period}/{subject}"


def profile_subject(profile_id: str, task_ref: str) -> str:
    """Names a run's limits on one profile. A profile id holds no slash."""
    return f"{profile_id}/{task_ref}"


def run_of(budget: Budget) -> str | None:
    """The task_ref, if this is one of a run's own limits."""
    if budget.scope in PROFILE_LIMITS:
        return budget.subject.partition("/")[2]
    return budget.subject if budget.scope == RUN else None


def follow_limit(book: Book, budget: Budget, limit: int | None) -> None:
    if budget.limit != limit:
        budget.limit, budget.alert_level = limit, 0
        book.save(budget)


def budget(book: Book, scope: str, subject: str, *, unit: str, limit: int | None = None, period: str = "") -> Budget:
    """The budget, made with `limit` if it is new."""
    key = budget_key(scope, subject, period)
    return book.find(Budget, "key", key) or book.add(
        Budget(
            key=key,
            scope=scope,
            subject=subject,
            period=period,
            unit=unit,
            limit=limit,
            created_ms=book.now,
            updated_ms=book.now,
        )
    )


def customer_name(caller: Caller, named: str, run: Run | None = None) -> str:
    """Clients fill in "default" when they are given no customer, so it yields to the key's."""
    if run and run.admitted_profile_id:
        return run.customer_id
    return (named if named != DEFAULT_CUSTOMER else "") or caller.customer_id or DEFAULT_CUSTOMER


def find_customer(book: Book, name: str) -> Budget | None:
    return book.find(Budget, "key", budget_key(CUSTOMER, name))


def customer(book: Book, name: str) -> Budget:
    """A customer's lifetime balance. Customers come into being on sight, with no limit."""
    return budget(book, CUSTOMER, name, unit="unit")


@lru_cache(maxsize=4)
def _periods_of_day(day: int) -> tuple[tuple[str, str], ...]:
    date = from_ms(day * DAY_MS).date().isoformat()
    return ("day", date), ("month", date[:7])


def periods(now: int) -> tuple[tuple[str, str], ...]:
    """The UTC day and month of a moment: ("day", "2027-01-31") and ("month", "2027-01")."""
    return _periods_of_day(now // DAY_MS)


def period_kind(period: str) -> str:
    return "day" if len(period) == len("2027-01-31") else "month"


def period_bounds(period: str) -> tuple[int, int]:
    year, month, day, *_ = [*map(int, period.split("-")), 1]
    start = from_ms(0).replace(year=year, month=month, day=day)
    end = start + timedelta(days=1) if period_kind(period) == "day" else (start + timedelta(days=31)).replace(day=1)
    return to_ms(start), to_ms(end)


def window_owners(caller: Caller, customer_id: str, profile_id: str = "") -> list[Owner]:
    owners = [(ACCOUNT, ""), (PROFILE, profile_id), (KEY, caller.key_id), (CUSTOMER, customer_id)]
    return [(scope, subject) for scope, subject in owners if subject or scope == ACCOUNT]


def windows(book: Book, caller: Caller, owners: list[Owner]) -> list[Budget]:
    """This moment's windows. They count whether or not anything limits them."""
    today = periods(book.now)
    memo_key = (today, *owners)
    # The same caller has the same limits, and the book the same rows.
    known_to, found = book.window_memo.get(memo_key, (None, []))
    if known_to is not caller:
        names = [(scope, subject, period) for scope, subject in owners for _, period in today]
        book.load((Budget, "key", budget_key(*name)) for name in names)
        found = [budget(book, scope, subject, unit=USD, period=period) for scope, subject, period in names]
        book.window_memo[memo_key] = caller, with_current_limits(book, caller, found)
    return found


def with_current_limits(book: Book, caller: Caller, found: list[Budget]) -> list[Budget]:
    for window in found:
        policy = (window.scope, window.subject, period_kind(window.period))
        follow_limit(book, window, caller.window_limits.get(policy))
        warn_percent = caller.warn_percents.get(policy, window.warn_percent or WARN_PERCENT)
        if window.warn_percent != warn_percent:
            window.warn_percent = warn_percent
            book.save(window)
    return found


def call_budgets(
    book: Book, caller: Caller, run: Run | None, customer_id: str, *, profile_id: str = ""
) -> list[Budget]:
    """What a call draws on, in the order in which they refuse it. Only a model call names a profile."""
    balance = customer(book, customer_id)
    if run is None:
        return [balance]
    budgets = [book.get(Budget, budget_id) for budget_id in run.budget_ids]
    if not profile_id:
        budgets = [found for found in budgets if found.unit not in (INPUT_TOKENS, OUTPUT_TOKENS)]
    if run.unit != USD:
        return [balance, *budgets]
    if not run.admitted_profile_id:
        return budgets + windows(book, caller, window_owners(caller, customer_id, profile_id))
    if profile_id and profile_id != run.admitted_profile_id:
        return budgets + windows(book, caller, [(PROFILE, profile_id)])
    return budgets


def call_wants(caller: Caller, task_ref: str, customer_id: str) -> list[Want]:
    wants: list[Want] = [(Budget, "key", budget_key(CUSTOMER, customer_name(caller, customer_id)))]
    return [*wants, (Run, "task_ref", task_ref)] if task_ref else wants
