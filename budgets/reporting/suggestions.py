"""A ceiling that would have covered nearly all of an agent's earlier runs."""

from dataclasses import dataclass
from statistics import median_low

from accounts.money import MAX_MICROS
from budgets import selectors
from budgets.rules.rows import USD
from budgets.services import MAX_UNITS

RUNS_READ = 100
MIN_RUNS = 3
PERCENTILE = 95
HEADROOM_PERCENT = 25


@dataclass(frozen=True)
class Suggestion:
    agent_id: str
    unit: str
    ceiling: int
    runs: int
    median: int
    percentile95: int
    # These were cut short, so they show less than the agent wanted.
    refused_runs: int


def suggest_ceiling(account_id: int, agent_id: str, unit: str, *, before: int | None = None) -> Suggestion | None:
    """From the agent's newest runs in that unit that spent something and hold nothing. `before` is a run's id."""
    if not agent_id:
        return None
    found = selectors.run_list(account_id, agent_id=agent_id)
    newest = (found.filter(pk__lt=before) if before else found).order_by("-pk")
    columns = ("unit", "budget__settled", "budget__unreconciled", "budget__reserved", "is_refusing")
    earlier = sorted(
        (settled + unreconciled, is_refusing)
        for its_unit, settled, unreconciled, reserved, is_refusing in newest.values_list(*columns)[:RUNS_READ]
        if its_unit == unit and settled + unreconciled and not reserved
    )
    if len(earlier) < MIN_RUNS:
        return None
    costs = [cost for cost, _ in earlier]
    high = costs[_divide_up(len(costs) * PERCENTILE, 100) - 1]
    wanted = _divide_up(high * (100 + HEADROOM_PERCENT), 100)
    two_digits = 10 ** max(len(str(wanted)) - 2, 0)
    ceiling = min(_divide_up(wanted, two_digits) * two_digits, MAX_MICROS if unit == USD else MAX_UNITS)
    return Suggestion(agent_id, unit, ceiling, len(costs), median_low(costs), high, sum(cut for _, cut in earlier))


def _divide_up(amount: int, by: int) -> int:
    return -(-amount // by)
