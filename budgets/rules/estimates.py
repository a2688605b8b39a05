"""What a dollar run holds for a call that comes with no estimate, and the dollar figures in answers."""

from statistics import median_low
from typing import Any

from accounts.money import MICROS_PER_DOLLAR
from budgets.rules.rows import USD, Budget, Run

DEFAULT_ESTIMATE_MICROS = 100_000
RECENT_CALLS = 20
LIST_PRICE_LABEL = "Dollar figures are estimates at list prices, not your provider's invoice."


def estimate(run: Run, budget: Budget) -> tuple[int, str]:
    """The amount, and where it came from."""
    ceiling = budget.limit or 0
    if not run.recent_costs:
        # A run whose whole ceiling is below the guess can still make its first call.
        return max(min(DEFAULT_ESTIMATE_MICROS, ceiling), 1), "default"
    if budget.committed * 5 >= ceiling * 4:
        return max(*run.recent_costs, 1), "job_max"
    return max(median_low(run.recent_costs), 1), "job_median"


def note_cost(run: Run, cost: int) -> None:
    run.recent_costs = [*run.recent_costs[1 - RECENT_CALLS :], cost]


def usd(micros: int) -> float:
    """For the wire only, where the protocol has dollars as JSON numbers."""
    return micros / MICROS_PER_DOLLAR


def task_figures(budget: Budget) -> dict[str, Any]:
    remaining = budget.remaining or 0
    figures: dict[str, Any] = {"task_used_units": budget.used, "task_remaining_units": remaining}
    if budget.unit == USD:
        figures |= {"task_unit": USD, "task_used_usd": usd(budget.used), "task_remaining_usd": usd(remaining)}
    return figures
