"""The one mechanism behind every limit: a hold draws on several budgets, all or nothing, and ends once."""

from collections.abc import Iterable, Sequence
from operator import sub

from budgets.rules import alerts, scopes, totals
from budgets.rules.book import Book
from budgets.rules.rows import HELD, METERS, SETTLED, UNRECONCILED, Amounts, Budget, Call, Entry, Move
from budgets.rules.totals import Report


def first_shortfall(budgets: Iterable[Budget], amounts: Amounts) -> Budget | None:
    """The first budget that cannot cover its part. Landing exactly on a limit fits."""
    for budget in budgets:
        if budget.limit is not None and budget.committed + amounts.counted_in(budget.unit) > budget.limit:
            return budget
    return None


def place(book: Book, call: Call, budgets: Sequence[Budget], amounts: Amounts) -> Call:
    """Adds `call` as an open hold. The caller has checked that it fits."""
    call.held = amounts.cost
    call.draws = [(budget.id, amounts[METERS.get(budget.unit, 0)]) for budget in budgets]
    book.add(call)
    if call.expires_ms is not None:
        book.watch_expiry(call.expires_ms)
    moves = [(budget_id, 0, amount, 0) for budget_id, amount in call.draws]
    post(book, HELD, call.id, moves, budgets=budgets, is_estimate=not call.process_id)
    return call


def settle(book: Book, call: Call, spent: Amounts, report: Report) -> None:
    """Ends a hold at its real cost, whatever the limits say. That also replaces an unreconciled amount."""
    assert call.state in (HELD, UNRECONCILED)
    if call.state == UNRECONCILED:
        totals.count(book, call, -1)
    budgets = book.budgets(call.draws)
    reserved, unreconciled = (-1, 0) if call.state == HELD else (0, -1)
    moves = [
        (budget_id, spent[METERS.get(budget.unit, 0)], reserved * held, unreconciled * held)
        for budget, (budget_id, held) in zip(budgets, call.draws, strict=True)
    ]
    call.charged = spent.cost
    call.overrun = max(spent.cost - call.held, 0) if call.held else 0
    report.copy_to(call)
    _end(book, call, SETTLED, moves, budgets)
    totals.count(book, call)


def spend(book: Book, call: Call, budgets: Sequence[Budget], spent: Amounts, report: Report) -> Call:
    """Adds `call` as spend that no hold covered."""
    call.draws = [(budget.id, 0) for budget in budgets]
    settle(book, book.add(call), spent, report)
    return call


def release(book: Book, call: Call, state: str) -> None:
    """Ends a hold at no cost, as released or as expired."""
    assert call.state == HELD
    _end(book, call, state, [(budget_id, 0, -held, 0) for budget_id, held in call.draws])


def lose(book: Book, call: Call) -> None:
    """Ends a hold whose cost is unknown. It keeps counting in full."""
    assert call.state == HELD
    call.charged, call.usage_missing = call.held, True
    _end(book, call, UNRECONCILED, [(budget_id, 0, -held, held) for budget_id, held in call.draws])
    alerts.unreconciled(book, call)
    totals.count(book, call)


def _end(book: Book, call: Call, state: str, moves: list[Move], budgets: Sequence[Budget] = ()) -> None:
    call.state = state
    call.ended_ms = book.now
    call.holder_id = call.expires_ms = call.preflight_key = call.replay = call.process_id = None
    book.save(call)
    post(book, state, call.id, moves, budgets=budgets)


def post(
    book: Book,
    kind: str,
    call_id: int | None,
    moves: list[Move],
    *,
    budgets: Sequence[Budget] = (),
    is_estimate: bool = False,
) -> None:
    """The only place where counters change, and so the only place where entries are made.

    An estimate counts toward a window's alerts. The gateway's holds do not: they are worst cases, and brief.
    """
    passed_on = _move(book, budgets or book.budgets(moves), moves, is_estimate)
    if passed_on:
        _move(book, book.budgets(passed_on), passed_on, is_estimate)
    book.append(Entry(kind=kind, call_id=call_id, moves=moves + passed_on, created_ms=book.now))


def _move(book: Book, budgets: Sequence[Budget], moves: list[Move], is_estimate: bool) -> list[Move]:
    """Gives the moves that a spawned run passes on to the windows that back it."""
    passed_on: list[Move] = []
    now, moved = book.now, book.moved
    for budget, (budget_id, settled, reserved, unreconciled) in zip(budgets, moves, strict=True):
        before = budget.backer_ids and backed_share(budget)
        budget.settled += settled
        budget.reserved += reserved
        budget.unreconciled += unreconciled
        budget.updated_ms = now
        moved[budget_id] = budget
        if budget.limit is not None:
            if is_estimate and budget.period:
                alerts.watch_level(book, budget, budget.committed)
            elif settled > 0 or unreconciled > 0:
                alerts.watch_level(book, budget, budget.settled + budget.unreconciled)
        if before:
            passed_on += backer_moves(budget, before)
    return passed_on


def backed_share(budget: Budget) -> tuple[int, int, int]:
    """What a spawned run counts for in its windows: its whole cap while open, then what it spent and still holds."""
    if budget.is_open:
        return 0, max(budget.limit or 0, budget.committed), 0
    return budget.settled, budget.reserved, budget.unreconciled


def backer_moves(budget: Budget, before: tuple[int, int, int]) -> list[Move]:
    settled, reserved, unreconciled = map(sub, backed_share(budget), before)
    has_changed = settled or reserved or unreconciled
    return [(backer_id, settled, reserved, unreconciled) for backer_id in budget.backer_ids] if has_changed else []


def amend(book: Book, budget: Budget, *, limit: int | None, is_open: bool = True) -> None:
    """Changes a budget's limit, or closes it. What it has counted stays."""
    before = backed_share(budget)
    scopes.follow_limit(book, budget, limit)
    budget.is_open, budget.updated_ms = is_open, book.now
    book.save(budget)
    if moves := backer_moves(budget, before):
        post(book, "amended" if is_open else "closed", None, moves, is_estimate=True)
