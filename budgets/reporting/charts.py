"""The geometry of charts. Positions are percentages, so that a chart fills any width and its text keeps its size."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from accounts.money import dollar_places, format_dollars
from budgets.reporting.reports import Line, Report

MAX_SERIES = 4
MAX_DAILY_BARS = 93
CENT = 10_000


class Tick(NamedTuple):
    at: str
    text: str


class Series(NamedTuple):
    # None for what is left when the named series are taken out.
    value: str | None
    label: str
    shade: str
    amounts: list[int]

    @property
    def total(self) -> int:
        return sum(self.amounts)


class Column(NamedTuple):
    name: str
    total: int
    amounts: list[int]
    x: str
    # Each part's shade, top and height.
    parts: list[tuple[str, str, str]]


@dataclass(frozen=True)
class SpendChart:
    # "day" or "month".
    step: str
    series: list[Series]
    columns: list[Column]
    bar_width: str
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    limit: Tick | None

    @property
    def has_spend(self) -> bool:
        return any(column.parts for column in self.columns)


def percent(share: float) -> str:
    return f"{100 * share:.2f}%"


def rounded_dollars(micros: int) -> str:
    """To the cent, except that less than a cent is shown exactly."""
    return format_dollars(micros if abs(micros) < CENT else (micros + CENT // 2) // CENT * CENT)


def axis(low: int, high: int) -> range:
    """Up to five or so round steps that cover `low`, `high` and zero."""
    low, high = min(low, 0), max(high, 0)
    step = next(size * 10**power for power in range(20) for size in (1, 2, 5) if 4 * size * 10**power >= high - low)
    return range(low // step * step, max(-(-high // step), int(low == 0)) * step + 1, step)


def height_on(steps: range) -> Callable[[int], float]:
    """How far down the chart an amount lies, from 0 to 1."""
    return lambda amount: (steps[-1] - amount) / (steps[-1] - steps[0])


def dollar_label(micros: int, steps: range) -> str:
    text = format_dollars(micros, dollar_places(steps.step))
    return text if steps.step % 1_000_000 else text.removesuffix(".00")


def spend_chart(report: Report, dearest: list[Line], *, daily_limit: int | None = None) -> SpendChart:
    """Stacked bars for the dearest lines and the rest. A credit goes below the zero line."""
    days = report.period.days
    step = "month" if report.by == "month" or len(days) > MAX_DAILY_BARS else "day"
    names = {day: f"{day:%Y-%m}" if step == "month" else day.isoformat() for day in days}
    starts = {name: day for day, name in reversed(names.items())}
    buckets = sorted(starts)

    def bucketed(by_day: dict[date, int]) -> list[int]:
        sums = Counter[str]()
        for day, micros in by_day.items():
            sums[names[day]] += micros
        return [sums[name] for name in buckets]

    totals = bucketed({day: figures["micros"] for day, figures in report.days.items()})
    labels = {line.value: line.label for line in dearest[:MAX_SERIES] if line.figures["micros"]}
    series = [
        Series(value, labels[value], f"shade-{number}", bucketed(by_day))
        for number, (value, by_day) in enumerate(report.spend_by_day(list(labels)).items())
    ]
    rest = [total - sum(one.amounts[index] for one in series) for index, total in enumerate(totals)]
    if not series:
        series = [Series(None, "Spend", "shade-0", rest)]
    elif any(rest) and len(dearest) > len(series):
        series.append(Series(None, "All others", "shade-rest", rest))

    stacks = [list(amounts) for amounts in zip(*(one.amounts for one in series), strict=True)]
    highest = max(sum(max(amount, 0) for amount in stack) for stack in stacks)
    lowest = min(sum(min(amount, 0) for amount in stack) for stack in stacks)
    # A limit far above the bars would flatten them.
    limit = daily_limit if daily_limit and step == "day" and daily_limit <= 3 * highest else None
    steps = axis(lowest, max(highest, limit or 0))
    down = height_on(steps)

    slot = 1 / len(buckets)
    width = min(0.7 * slot, 0.08)
    columns = []
    for index, (name, stack) in enumerate(zip(buckets, stacks, strict=True)):
        ends, parts = {True: 0, False: 0}, []
        for one, amount in zip(series, stack, strict=True):
            start = ends[amount > 0]
            ends[amount > 0] += amount
            top, bottom = sorted((down(start), down(start + amount)))
            parts += [(one.shade, percent(top), percent(bottom - top))] if amount else []
        columns.append(Column(name, sum(stack), stack, percent((index + 0.5) * slot - width / 2), parts))

    every = -(-len(buckets) // 5)
    labelled = [(index, starts[buckets[index]]) for index in range(every // 2, len(buckets), every)]
    return SpendChart(
        step=step,
        series=series,
        columns=columns,
        bar_width=percent(width),
        x_ticks=[
            Tick(percent((index + 0.5) * slot), f"{day:%b %Y}" if step == "month" else f"{day.day} {day:%b}")
            for index, day in labelled
        ],
        y_ticks=[Tick(percent(down(amount)), dollar_label(amount, steps)) for amount in steps],
        limit=Tick(percent(down(limit)), f"Daily limit {format_dollars(limit)}") if limit else None,
    )
