"""Running totals that are kept as calls are charged, so that no report has to read the calls themselves."""

from operator import add
from typing import Any

from msgspec import Struct

from accounts.clock import DAY_MS, from_ms
from budgets.rules import breakdowns
from budgets.rules.book import Book
from budgets.rules.rows import FIGURES, USD, Budget, Call, Run, Total

DAY, MONTH, EVER = "day", "month", "ever"

# Each dimension is kept by itself, because their combinations can be as many as the calls. Customers and runs are
# many, so they have longer periods, of which a report needs fewer.
SPANS = {
    "agent": (DAY,),
    "customer": (DAY, MONTH, EVER),
    "key": (DAY,),
    "profile": (DAY,),
    "model": (DAY,),
    "run": (MONTH,),
}
MAX_TRAIL = 48


class Report(Struct, kw_only=True, frozen=True):
    """What is known of a call besides its charge. Each field is copied to the call's row."""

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

    def copy_to(self, call: Call) -> None:
        call.provider, call.model, call.step, call.details = self.provider, self.model, self.step, self.details
        call.input, call.cache_read, call.output, call.reasoning = (
            self.input,
            self.cache_read,
            self.output,
            self.reasoning,
        )
        call.cache_write, call.cache_write_1h = self.cache_write, self.cache_write_1h
        call.list_price, call.price_version = self.list_price, self.price_version
        call.unpriced_reason, call.usage_missing = self.unpriced_reason, self.usage_missing


def count(book: Book, call: Call, sign: int = 1) -> None:
    """Adds a charged call to today's totals and to its run's. A sign of -1 takes it out before it is charged anew."""
    is_usd = call.unit == USD
    figures = [
        1,
        0 if is_usd else call.charged,
        call.charged if is_usd else 0,
        int(call.list_price is not None),
        call.list_price or 0,
        call.input,
        call.cache_read,
        call.cache_write,
        call.cache_write_1h,
        call.output,
        call.reasoning,
    ]
    if sign < 0:
        figures = [-figure for figure in figures]
    # A batch has few combinations of the first five dimensions, but can have a run for every call.
    _add(book.tallies, (call.agent_id, call.customer_id, call.key_id, call.profile_id, call.model), figures)
    _add(book.run_tallies, ("run", call.task_ref if call.run_id else ""), figures)
    book.edits += 1

    if call.run_id:
        run = book.get(Run, call.run_id)
        run.calls += sign
        run.usage_missing_calls += sign * call.usage_missing
        run.unpriced_calls += sign * (run.unit == USD and call.list_price is None)
        run.list_price += sign * (call.list_price or 0)
        breakdowns.count(run, call, figures, sign)
        book.save(run)
        if sign > 0:
            _extend_trails(book, run)


def additions(book: Book) -> list[Total]:
    """What the book's calls add to the stored totals. Ask once, when the book is written."""
    if not book.tallies:
        return []
    sums = book.run_tallies
    for values, figures in book.tallies.items():
        for name in zip(SPANS, values, strict=False):
            _add(sums, name, figures)
    today, last_serial = book.now // DAY_MS, book.head.serial
    first_days = {DAY: today, MONTH: today - from_ms(book.now).day + 1, EVER: 0}
    return [
        Total(
            id=book.row_id(book.next_serial()),
            account_id=book.head.account_id,
            dimension=dimension,
            span=span,
            day=first_days[span],
            value=value,
            first_serial=book.opening_serial,
            last_serial=last_serial,
            **dict(zip(FIGURES, figures, strict=True)),
        )
        for (dimension, value), figures in sums.items()
        for span in SPANS[dimension]
    ]


def _add(sums: dict[tuple[str, ...], list[int]], name: tuple[str, ...], figures: list[int]) -> None:
    earlier = sums.get(name)
    sums[name] = list(map(add, earlier, figures)) if earlier else figures


def _extend_trails(book: Book, run: Run) -> None:
    """Notes what the run and its ancestors have used. A full trail keeps its last point in each slice of time."""
    age = max(book.now - run.created_ms, 0)
    run.trail.append((age, book.get(Budget, run.budget_id).used))
    if len(run.trail) > MAX_TRAIL:
        slice_ms = max(run.trail)[0] // (MAX_TRAIL // 2) + 1
        run.trail = list({point[0] // slice_ms: point for point in run.trail}.values())
    book.save(run)
    if run.parent_id:
        _extend_trails(book, book.get(Run, run.parent_id))
