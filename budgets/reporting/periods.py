"""Periods of whole UTC days, and the stored totals that cover them."""

import calendar
from dataclasses import dataclass
from datetime import date, timedelta
from typing import NamedTuple

from accounts import clock
from accounts.errors import InvalidRequest
from budgets.rules.totals import DAY, MONTH

MAX_DAYS = 3660
FIRST_YEAR, LAST_YEAR = 2000, 2999
PRESETS = {
    "today": "Today",
    "7-days": "Last 7 days",
    "30-days": "Last 30 days",
    "this-month": "This month",
    "last-month": "Last month",
}
DEFAULT_PRESET = "30-days"


def today() -> date:
    return clock.from_ms(clock.now_ms()).date()


def day_number(day: date) -> int:
    return (day - clock.EPOCH.date()).days


def from_day_number(number: int) -> date:
    return clock.EPOCH.date() + timedelta(number)


def month_end(day: date) -> date:
    return day.replace(day=calendar.monthrange(day.year, day.month)[1])


class Piece(NamedTuple):
    """The totals of one span whose day numbers lie in a range."""

    span: str
    days: tuple[int, int]


@dataclass(frozen=True)
class Period:
    first: date
    last: date

    @property
    def numbers(self) -> tuple[int, int]:
        return day_number(self.first), day_number(self.last)

    @property
    def days(self) -> list[date]:
        return [self.first + timedelta(offset) for offset in range((self.last - self.first).days + 1)]

    def pieces(self) -> list[Piece]:
        """Its whole months, and the days before and after them. Nothing is charged after today."""
        last = month_end(self.last) if self.last >= today() else self.last
        start = day_number(self.first) if self.first.day == 1 else day_number(month_end(self.first)) + 1
        end = day_number(last) if last == month_end(last) else day_number(last.replace(day=1)) - 1
        if start > end:
            return [Piece(DAY, self.numbers)]
        before, after = (day_number(self.first), start - 1), (end + 1, day_number(last))
        pieces = [Piece(DAY, before), Piece(MONTH, (start, end)), Piece(DAY, after)]
        return [piece for piece in pieces if piece.days[0] <= piece.days[1]]

    @property
    def is_one_month(self) -> bool:
        end = month_end(self.first)
        return self.first.day == 1 and min(end, today()) <= self.last <= end


def last_month_of(period: Period) -> Period:
    """The calendar month in which it ends, up to today."""
    end = min(period.last, today())
    return Period(end.replace(day=1), min(month_end(end), today()))


def preset(name: str) -> Period:
    now = today()
    previous = now.replace(day=1) - timedelta(1)
    known = {
        "today": Period(now, now),
        "7-days": Period(now - timedelta(6), now),
        "30-days": Period(now - timedelta(29), now),
        "this-month": Period(now.replace(day=1), now),
        "last-month": Period(previous.replace(day=1), previous),
    }
    if name not in known:
        raise InvalidRequest(f"period: must be one of {', '.join(PRESETS)}.", field="period")
    return known[name]


def period_asked(name: str, first: str, last: str) -> Period:
    """From a query's `period`, or else its `from` and `to`. Both days are included, and `to` defaults to today."""
    if not (first or last):
        return preset(name or DEFAULT_PRESET)
    if name:
        raise InvalidRequest("period: give it or from and to, not both.", field="period")
    period = Period(_day("from", first), _day("to", last) if last else today())
    if period.last < period.first:
        raise InvalidRequest(f"The period ends on {period.last}, before it starts on {period.first}.", field="to")
    if (period.last - period.first).days >= MAX_DAYS:
        raise InvalidRequest(f"A period covers at most {MAX_DAYS:,} days.", field="from")
    return period


def _day(field: str, typed: str) -> date:
    try:
        day = date.fromisoformat(typed.strip())
    except ValueError:
        raise InvalidRequest(f"{field}: must be a date such as 2027-01-31.", field=field) from None
    if not FIRST_YEAR <= day.year <= LAST_YEAR:
        raise InvalidRequest(f"{field}: must be in the years {FIRST_YEAR} to {LAST_YEAR}.", field=field)
    return day
