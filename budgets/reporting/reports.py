"""A period's spend by one dimension, read from the ledger's totals and never from its calls."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

from django.db.models import OuterRef, QuerySet, Subquery, Sum

from accounts.errors import InvalidRequest
from accounts.models import ApiKey
from budgets.models import Total
from budgets.reporting.periods import Period, Piece, day_number, from_day_number
from budgets.rules.rows import FIGURES
from budgets.rules.totals import DAY, EVER, MONTH
from models_app.selectors import profile_names

DIMENSIONS = {
    "day": "Day",
    "month": "Month",
    "profile": "Profile",
    "model": "Model",
    "agent": "Agent",
    "customer": "Customer",
    "key": "API key",
    "member": "Member",
    "run": "Run",
}
CHUNK = 200

# By the names in `FIGURES`.
Figures = Counter[str]


@dataclass(frozen=True)
class Line:
    # Empty for the calls that have none.
    value: str
    label: str
    figures: Figures

    @property
    def prompt_tokens(self) -> int:
        return sum(self.figures[kind] for kind in ("input", "cache_read", "cache_write", "cache_write_1h"))


def stored(account_id: int, dimension: str, piece: Piece) -> QuerySet[Total]:
    return Total.objects.filter(account_id=account_id, dimension=dimension, span=piece.span, day__range=piece.days)


def summed(totals: QuerySet[Total], by: str) -> Iterator[tuple[Any, dict[str, int]]]:
    sums = totals.values(by).annotate(**{f"sum_{name}": Sum(name) for name in FIGURES})
    return ((row[by], {name: int(row[f"sum_{name}"]) for name in FIGURES}) for row in sums)


class Report:
    """This base class is the report by day or by month. Every kind has these figures too."""

    def __init__(self, account_id: int, period: Period, by: str) -> None:
        self.account_id, self.period, self.by = account_id, period, by

    def daily(self, dimension: str) -> QuerySet[Total]:
        return stored(self.account_id, dimension, Piece(DAY, self.period.numbers))

    @cached_property
    def days(self) -> dict[date, dict[str, int]]:
        # Every call is counted once in each dimension, and profiles are the fewest.
        return {from_day_number(number): figures for number, figures in summed(self.daily("profile"), "day")}

    @cached_property
    def total(self) -> Figures:
        total = Figures()
        for figures in self.days.values():
            total.update(figures)
        return total

    def lines(self, start: int, stop: int) -> list[Line]:
        """Days and months in order; anything else dearest first."""
        return self._lines[start:stop]

    def every_line(self) -> Iterator[Line]:
        return iter(self._lines)

    def spend_by_day(self, values: list[str]) -> dict[str, Counter[date]]:
        """The micro-dollars of some lines on each day. Empty where that is not kept."""
        return {}

    @cached_property
    def _lines(self) -> list[Line]:
        sums: defaultdict[str, Figures] = defaultdict(Figures)
        for day, figures in sorted(self.days.items()):
            sums[f"{day:%Y-%m}" if self.by == "month" else day.isoformat()].update(figures)
        return [Line(value, value, figures) for value, figures in sums.items()]


class ByName(Report):
    """A dimension with few values, so all of them are summed. A member's spend is that of their keys."""

    @property
    def dimension(self) -> str:
        return "key" if self.by == "member" else self.by

    @cached_property
    def _owners(self) -> Mapping[str, str]:
        keys = ApiKey.objects.filter(account_id=self.account_id)
        return dict(keys.values_list("pk", "member__email")) if self.by == "member" else {}

    @cached_property
    def _labels(self) -> Mapping[str, str]:
        if self.by == "key":
            return {key.pk: str(key) for key in ApiKey.objects.filter(account_id=self.account_id)}
        return profile_names(self.account_id) if self.by == "profile" else {}

    def line(self, value: str, figures: Figures) -> Line:
        return Line(value, self._labels.get(value, value) or f"No {DIMENSIONS[self.by].split()[-1].lower()}", figures)

    @cached_property
    def _lines(self) -> list[Line]:
        sums: defaultdict[str, Figures] = defaultdict(Figures)
        for value, figures in summed(self.daily(self.dimension), "value"):
            sums[self._owners.get(value, value)].update(figures)
        lines = (self.line(value, figures) for value, figures in sums.items())
        return sorted(lines, key=lambda line: (-line.figures["micros"], line.value))

    def spend_by_day(self, values: list[str]) -> dict[str, Counter[date]]:
        series = {value: Counter[date]() for value in values}
        wanted = [*values, *(key_id for key_id, member in self._owners.items() if member in series)]
        found = self.daily(self.dimension).filter(value__in=wanted)
        for value, number, micros in found.values_list("value", "day", "micros"):
            series[self._owners.get(value, value)][from_day_number(number)] += micros
        return series


class ByCustomer(ByName):
    """Customers are ranked from an index alone, and only those shown are summed in full."""

    def _everyone(self) -> QuerySet[Total]:
        return stored(self.account_id, "customer", Piece(EVER, (0, 0)))

    def lines(self, start: int, stop: int) -> list[Line]:
        spends = [
            Subquery(
                stored(self.account_id, "customer", piece)
                .filter(value=OuterRef("value"))
                .values("value")
                .annotate(spent=Sum("micros"))
                .values("spent")
            )
            for piece in self.period.pieces()
        ]
        ranks = (
            (-sum(filter(None, parts)), value)
            for value, *parts in self._everyone().values_list("value", *spends)
            if parts.count(None) < len(parts)
        )
        return self._lines_of([value for _, value in heapq.nsmallest(stop, ranks)[start:]])

    def every_line(self) -> Iterator[Line]:
        """In order of name, which needs no ranking in memory."""
        remaining = names = self._everyone().order_by("value").values_list("value", flat=True)
        while values := list(remaining[:CHUNK]):
            yield from self._lines_of(values)
            remaining = names.filter(value__gt=values[-1])

    def _lines_of(self, values: list[str]) -> list[Line]:
        sums: defaultdict[str, Figures] = defaultdict(Figures)
        for piece in self.period.pieces():
            for value, figures in summed(stored(self.account_id, "customer", piece).filter(value__in=values), "value"):
                sums[value].update(figures)
        return [self.line(value, sums[value]) for value in values if value in sums]


class ByRun(ByName):
    """Runs are as many as calls can be, so they are kept, and ranked by an index, one calendar month at a time."""

    def _month(self) -> QuerySet[Total]:
        month = day_number(self.period.first)
        return Total.objects.filter(account_id=self.account_id, dimension="run", span=MONTH, day=month)

    def _line_of(self, total: Total) -> Line:
        return self.line(total.value, Figures({name: getattr(total, name) for name in FIGURES}))

    def lines(self, start: int, stop: int) -> list[Line]:
        return [self._line_of(total) for total in self._month().order_by("-micros", "-pk")[start:stop]]

    def every_line(self) -> Iterator[Line]:
        remaining = by_name = self._month().order_by("value")
        while totals := list(remaining[:CHUNK]):
            yield from map(self._line_of, totals)
            remaining = by_name.filter(value__gt=totals[-1].value)

    def spend_by_day(self, values: list[str]) -> dict[str, Counter[date]]:
        return {}


def report_for(account_id: int, period: Period, by: str) -> Report:
    if by not in DIMENSIONS:
        raise InvalidRequest(f"by: must be one of {', '.join(DIMENSIONS)}.", field="by")
    if by == "run" and not period.is_one_month:
        message = "A report by run covers one calendar month. For any other period, export the individual charges."
        raise InvalidRequest(message, field="by")
    kinds = {"day": Report, "month": Report, "customer": ByCustomer, "run": ByRun}
    return kinds.get(by, ByName)(account_id, period, by)


def page_of(report: Report, cursor: str | None, limit: int) -> tuple[list[Line], str | None]:
    """Some lines, and the cursor of the next ones."""
    if cursor and not (cursor.isascii() and cursor.isdecimal() and len(cursor) < 10):
        raise InvalidRequest("cursor: not one that this report gave out.", field="cursor")
    start = int(cursor or 0)
    lines = report.lines(start, start + limit + 1)
    return lines[:limit], str(start + limit) if len(lines) > limit else None
