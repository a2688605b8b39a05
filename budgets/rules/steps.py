"""POST /step: compares a step's size with that step's recent history. No budget moves."""

from typing import Any
from urllib.parse import urlencode

from accounts.alerts import Alert
from budgets.rules.alerts import HOUR_MS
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
        mean, deviation = _round_half_up(total, count), _round_half_up(100 * (self.units * count - total), total)
        if is_anomaly := self.units * count > 2 * total:
            book.alerts.append(
                Alert(
                    kind="step.anomaly",
                    key=f"{key}/{book.now // HOUR_MS}",
                    summary=f"The step {self.step_name} of {self.agent_id} used {self.units:,} units, "
                    f"where {mean:,} is usual.",
                    path="/dashboard/runs?" + urlencode({"agent": self.agent_id}),
                    details={
                        "agentId": self.agent_id,
                        "stepName": self.step_name,
                        "units": self.units,
                        "baselineUnits": mean,
                    },
                )
            )
        return {"recorded": True, "anomaly": is_anomaly, "baseline_units": mean, "deviation_pct": deviation}
