"""POST /step: compares a step's size with that step's recent history. No budget moves."""

from typing import Any

from budgets.rules.book import Book, Operation
from budgets.rules.rows import StepBaseline

MIN_SAMPLES = 5
MAX_SAMPLES = 30


def _round_half_up(numerator: int, denominator: int) -> int:
    return (2 * numerator + denominator) // (2 * denominator)


class Step(Operation, kw_only=True):
    agent_id: str
    step_name: str
    units: int

    def apply(self, book: Book) -> dict[str, Any]:
        key = f"{self.agent_id}\n{self.step_name}"
        baseline = book.find(StepBaseline, "key", key) or book.add(StepBaseline(key=key))
        count, total = len(baseline.samples), sum(baseline.samples)
        baseline.samples = [*baseline.samples[1 - MAX_SAMPLES :], self.units]
        book.save(baseline)
        if count < MIN_SAMPLES:
            return {"recorded": True, "anomaly": False, "baseline_units": None, "deviation_pct": None}
        return {
            "recorded": True,
            "anomaly": self.units * count > 2 * total,
            "baseline_units": _round_half_up(total, count),
            "deviation_pct": _round_half_up(100 * (self.units * count - total), total),
        }
