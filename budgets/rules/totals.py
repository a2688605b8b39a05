"""Running totals that are kept as calls are charged, so that no report has to read the calls themselves."""

from typing import Any

from msgspec import Struct

from budgets.rules import scopes
from budgets.rules.book import Book
from budgets.rules.rows import TOKEN_KINDS, USD, Call, DailyTotal, Run

DIMENSIONS = ("agent_id", "customer_id", "key_id", "profile_id")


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
        for name in self.__struct_fields__:
            setattr(call, name, getattr(self, name))


def count(book: Book, call: Call, sign: int = 1) -> None:
    """Adds a charged call to today's totals and to its run's. A sign of -1 takes it out before it is charged anew."""
    day = scopes.periods(book.now)[0][1]
    names = {name: getattr(call, name) for name in DIMENSIONS}
    key = "\n".join([day, *names.values()])
    total = book.find(DailyTotal, "key", key) or book.add(DailyTotal(key=key, day=day, **names))
    total.calls += sign
    if call.unit == USD:
        total.micros += sign * call.charged
    else:
        total.units += sign * call.charged
    if call.list_price is not None:
        total.priced_calls += sign
        total.list_price += sign * call.list_price
    for kind in TOKEN_KINDS:
        setattr(total, kind, getattr(total, kind) + sign * getattr(call, kind))
    book.save(total)

    if call.run_id:
        run = book.get(Run, call.run_id)
        run.calls += sign
        run.usage_missing_calls += sign * call.usage_missing
        run.unpriced_calls += sign * (run.unit == USD and call.list_price is None)
        run.list_price += sign * (call.list_price or 0)
        book.save(run)
