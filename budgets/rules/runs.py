"""Opening runs, finding them, and changing their ceilings."""

from collections.abc import Iterator
from typing import NamedTuple

from accounts.errors import Conflict, Forbidden, NotFound, Unauthorized, Unprocessable
from budgets.rules import asking, holds, scopes
from budgets.rules.book import Book, Caller, Operation
from budgets.rules.refusals import Refusal
from budgets.rules.rows import Amounts, Budget, Run
from budgets.rules.wording import amount_text

# The label of a run that was opened without one, until a call supplies it.
UNLABELLED = "console"


def open_run(
    book: Book, caller: Caller, task_ref: str, *, agent_id: str, customer_id: str, unit: str, ceiling: int
) -> Run:
    budget = scopes.budget(book, scopes.RUN, task_ref, unit=unit, limit=ceiling)
    budget.warn_percent = scopes.WARN_PERCENT
    return book.add(
        Run(
            task_ref=task_ref,
            agent_id=agent_id,
            customer_id=customer_id,
            unit=unit,
            budget_id=budget.id,
            budget_ids=[budget.id],
            opened_by=caller.key_id,
            created_ms=book.now,
        )
    )


def lineage(book: Book, run: Run) -> Iterator[Run]:
    """The run, then its ancestors."""
    yield run
    while run.parent_id:
        run = book.get(Run, run.parent_id)
        yield run


def lease_run(book: Book, caller: Caller) -> Run:
    assert caller.lease_run_id
    return book.get(Run, caller.lease_run_id)


def require_live_lease(book: Book, caller: Caller) -> None:
    """An ended lease can start nothing. It can still record what it spent, and read its run."""
    if caller.lease_run_id and lease_run(book, caller).closed_ms:
        raise Unauthorized("This lease has ended: its run was closed, or went unused for too long.", code="lease_ended")


def reach(book: Book, caller: Caller, task_ref: str) -> Run | None:
    """The run that a call names, if there is one. A lease that names none means its own."""
    if caller.lease_run_id is None:
        return book.find(Run, "task_ref", task_ref) if task_ref else None
    run = book.find(Run, "task_ref", task_ref) if task_ref else lease_run(book, caller)
    if run is None or lease_run(book, caller).budget_id not in run.budget_ids:
        raise out_of_reach()
    return run


def out_of_reach() -> Forbidden:
    return Forbidden("A lease reaches only its own run and that run's descendants.")


def require_run(book: Book, caller: Caller, task_ref: str) -> Run:
    run = reach(book, caller, task_ref)
    if run is None:
        raise not_found(task_ref)
    return run


def not_found(task_ref: str) -> NotFound:
    return NotFound(f"There is no run with the task_ref {task_ref}.", code="task_not_found")


def require_unit(task_ref: str, unit: str, declared: str) -> None:
    if declared and declared != unit:
        raise Unprocessable(
            f"unit: run {task_ref} is counted in {unit}, not {declared}. A run's unit never changes.",
            code="task_unit_mismatch",
            task_ref=task_ref,
            unit=unit,
            declared_unit=declared,
        )


def keep_alive(book: Book, run: Run) -> None:
    """Using a spawned run puts off its end, and that of its ancestors."""
    for found in lineage(book, run) if run.idle_ms else ():
        if found.expires_ms and found.idle_ms:
            found.expires_ms = book.now + found.idle_ms
            book.save(found)


def note_approval(book: Book, run: Run, agent_id: str) -> None:
    if run.is_refusing or run.agent_id == UNLABELLED:
        run.is_refusing, run.refused_budget_id = False, None
        run.agent_id = agent_id if run.agent_id == UNLABELLED else run.agent_id
        book.save(run)


def require_own(caller: Caller, run: Run, change: str) -> None:
    if not caller.is_admin and not caller.lease_run_id and run.opened_by != caller.key_id:
        raise Forbidden(f"A key of scope agent may {change} only the runs that it opened.")


def raise_limit(book: Book, caller: Caller, run: Run, budget: Budget, limit: int) -> None:
    """However it is raised, that answers a request that was waiting for it."""
    if not caller.is_admin:
        raise Forbidden("Raising a ceiling takes a key of scope admin, or the dashboard.")
    backers = scopes.with_current_limits(book, caller, [book.get(Budget, found) for found in budget.backer_ids])
    to_back = limit - holds.backed_share(budget)[1]
    if budget.is_open and to_back > 0 and (short := holds.first_shortfall(backers, Amounts(to_back))):
        raise Conflict(Refusal.of(short, to_back, run).sentence(), code="limit_exceeded")
    more = limit - (budget.limit or 0)
    budget.granted += more
    holds.amend(book, budget, limit=limit, is_open=budget.is_open)
    run.is_refusing, run.refused_budget_id = False, None
    book.save(run)
    if request := asking.pending(book, budget.id):
        asking.answer(book, request, asking.APPROVED, more)


class CeilingChange(NamedTuple):
    run: Run
    previous: int | None


class SetCeiling(Operation, kw_only=True):
    """Opens a run, or changes its ceiling. The last save is the one in force."""

    task_ref: str
    ceiling: int
    unit: str = ""
    agent_id: str = ""
    # An operator may go below what is committed, which refuses the run from then on.
    may_undercut: bool = False
    must_be_new: bool = False

    def apply(self, book: Book) -> CeilingChange:
        require_live_lease(book, self.caller)
        run = reach(book, self.caller, self.task_ref)
        if run is None:
            run = open_run(
                book,
                self.caller,
                self.task_ref,
                agent_id=self.agent_id or UNLABELLED,
                customer_id="",
                unit=self.unit or "unit",
                ceiling=self.ceiling,
            )
            return CeilingChange(run, None)
        if self.must_be_new:
            raise Conflict("That run already exists. Change its ceiling on its page.", field="task_ref")
        require_unit(run.task_ref, run.unit, self.unit)
        budget = book.get(Budget, run.budget_id)
        previous = budget.limit or 0
        if self.ceiling > previous:
            raise_limit(book, self.caller, run, budget, self.ceiling)
        elif self.ceiling < previous:
            self._check_lowering(run, budget)
            holds.amend(book, budget, limit=self.ceiling, is_open=budget.is_open)
        return CeilingChange(run, previous)

    def _check_lowering(self, run: Run, budget: Budget) -> None:
        require_own(self.caller, run, "lower")
        if self.ceiling < budget.committed and not self.may_undercut:
            raise Conflict(
                f"The run has already used or reserved {amount_text(budget.committed, run.unit)}.",
                code="ceiling_below_committed",
                task_ref=run.task_ref,
                ceiling_units=budget.limit,
                used_units=budget.used,
                reserved_units=budget.reserved,
                minimum_ceiling_units=budget.committed,
            )
