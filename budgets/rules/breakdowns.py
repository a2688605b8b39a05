"""A run's charges by model and by step. Kept on the run, they cost nothing to read and outlive its calls."""

from operator import add

from msgspec import json

from budgets.rules.rows import FIGURES, Call, Run

# What each group adds up.
COLUMNS = (*FIGURES, "usage_missing_calls")
MAX_GROUPS = 100
OTHER = "(other)"


def count(run: Run, call: Call, figures: list[int], sign: int) -> None:
    figures = [*figures, sign * call.usage_missing]
    _add(run.by_model, [call.provider, call.model, call.unpriced_reason, call.price_version], figures, named=2)
    _add(run.by_step, [call.step, call.unpriced_reason], figures, named=1)


def _add(groups: dict[str, list[int]], labels: list[str], figures: list[int], *, named: int) -> None:
    key = json.encode(labels).decode()
    if key not in groups and len(groups) >= MAX_GROUPS:
        key = json.encode([OTHER] * named + [""] * (len(labels) - named)).decode()
    groups[key] = list(map(add, groups[key], figures)) if key in groups else figures


def read(groups: dict[str, list[int]]) -> list[tuple[list[str], dict[str, int]]]:
    """Each group's labels and sums. A correction can leave a group with no calls."""
    rows = ((json.decode(key), dict(zip(COLUMNS, sums, strict=True))) for key, sums in groups.items())
    return [(labels, sums) for labels, sums in rows if sums["calls"]]
