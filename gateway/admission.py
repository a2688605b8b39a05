"""The gateway's operations on the ledger: fitting a call's output to what is left, holding it, and settling it."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from msgspec import Struct

from accounts.errors import InvalidInput
from budgets.rules import asking, halting, holds, runs, scopes, spawning
from budgets.rules.book import Book, Operation
from budgets.rules.refusals import Attempt, Refusal, log_overrun, log_refusal
from budgets.rules.rows import (
    HELD,
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    RELEASED,
    UNRECONCILED,
    USD,
    Amounts,
    Budget,
    Call,
    Run,
    Want,
)
from budgets.rules.totals import Report

MILLION = 1_000_000
# A call is refused only when not even this fits.
SMALL_ANSWER = 256
# Rather than go below this for the sake of other calls in flight, a call waits for them.
FULL_ANSWER = 8192


class Ask(Struct, kw_only=True, frozen=True):
    """A call's worst case. Prices are per million tokens."""

    input_tokens: int
    input_price: int
    output_price: int
    choices: int
    wanted: int
    fees: int

    def amounts(self, cap: int) -> Amounts:
        output = cap * self.choices
        cost = -(-(self.input_tokens * self.input_price + output * self.output_price) // MILLION)
        return Amounts(cost + self.fees, self.input_tokens, output)

    def most_output(self, unit: str, room: int) -> int | None:
        """The highest cap that `room` covers: negative if not even the input fits, None if any cap would."""
        if unit == OUTPUT_TOKENS:
            return room // self.choices
        if unit == INPUT_TOKENS:
            return None if room >= self.input_tokens else -1
        spare = (room - self.fees) * MILLION - self.input_tokens * self.input_price
        if spare < 0:
            return -1
        return spare // (self.output_price * self.choices) if self.output_price else None


class Admitted(NamedTuple):
    call_id: int
    run_id: int
    cap: int
    remaining: int


class Refused(NamedTuple):
    facts: dict[str, Any]
    remaining: int
    # Calls in flight hold what it needs, so it may fit once they end.
    is_busy: bool
    # An operator has been asked to raise the limit, and has not answered.
    is_asked: bool


class Tight(NamedTuple):
    """It would be refused or cut short. Nothing was logged, since a closer bound may yet fit."""

    affordable_input: int


def fair_cap(wanted: int, affordable: int) -> int:
    """All that was asked if that is a quarter of what is left, else an eighth, so that parallel calls find room."""
    if wanted <= affordable // 4:
        return wanted
    return min(wanted, affordable, max(FULL_ANSWER, affordable // 8))


class Admit(Operation, kw_only=True):
    perishable = True

    task_ref: str
    agent_id: str
    # For a run that this call opens.
    ceiling: int
    profile_id: str
    limits: Amounts
    ask: Ask
    process_id: str
    report: Report
    may_tighten: bool = False
    is_last_try: bool = False
    # Its refusal is already on record.
    awaits_approval: bool = False
    loop: halting.Loop | None = None

    def wants(self, book: Book) -> Iterable[Want]:
        return [(Run, "task_ref", self.task_ref)]

    def apply(self, book: Book) -> Admitted | Refused | Tight:
        run = self._run(book)
        customer_id = scopes.customer_name(self.caller, "", run)
        budgets = scopes.call_budgets(book, self.caller, run, customer_id, profile_id=self.profile_id)
        budgets += self._profile_budgets(book, run)
        runs.keep_alive(book, run)
        ask, own = self.ask, budgets[0]
        attempt = Attempt("gateway", self.agent_id, customer_id, run.task_ref)

        if self.loop:
            halting.watch_loop(book, run, self.loop)
        if halt := Refusal.of_halt(book, self.caller, run, 0):
            return self._refuse(book, run, attempt, halt, is_busy=False)

        limited = [budget for budget in budgets if budget.limit is not None]
        now, short = self._affordable(limited, count_holds=True)
        if now < min(ask.wanted, FULL_ANSWER):
            alone, shortest = self._affordable(limited, count_holds=False)
            if self.may_tighten and alone < min(ask.wanted, FULL_ANSWER):
                return Tight(self._affordable_input(limited))
            if alone < min(ask.wanted, SMALL_ANSWER):
                return self._refuse(book, run, attempt, self._shortfall(run, shortest, SMALL_ANSWER), is_busy=False)
            if now < (least := min(ask.wanted, FULL_ANSWER, alone)):
                return self._refuse(book, run, attempt, self._shortfall(run, short, least), is_busy=True)

        cap = fair_cap(ask.wanted, now)
        call = Call(
            source="gateway",
            run_id=run.id,
            task_ref=run.task_ref,
            agent_id=self.agent_id,
            customer_id=customer_id,
            key_id=self.caller.key_id,
            profile_id=self.profile_id,
            unit=USD,
            process_id=self.process_id,
            created_ms=book.now,
        )
        self.report.copy_to(call)
        call.details = {**(call.details or {}), "cap": cap}
        holds.place(book, call, budgets, ask.amounts(cap))
        runs.note_approval(book, run, self.agent_id)
        return Admitted(call.id, run.id, cap, own.remaining or 0)

    def _run(self, book: Book) -> Run:
        runs.require_live_lease(book, self.caller)
        run = runs.reach(book, self.caller, self.task_ref) or runs.open_run(
            book,
            self.caller,
            self.task_ref,
            agent_id=self.agent_id,
            customer_id=scopes.customer_name(self.caller, ""),
            unit=USD,
            ceiling=self.ceiling,
        )
        if run.unit != USD:
            message = f"Run {run.task_ref} is counted in {run.unit}s, and the gateway spends dollars. Name another run."
            raise InvalidInput(message, code="task_unit_mismatch")
        return run

    def _profile_budgets(self, book: Book, run: Run) -> list[Budget]:
        """The profile's three limits as they are now. A spawned run already carries those that it was given."""
        if self.profile_id not in run.profile_budget_ids:
            subject = scopes.profile_subject(self.profile_id, run.task_ref)
            tokens = [budget.id for budget in spawning.token_budgets(book, run, self.profile_id, self.limits)]
            is_carried = tokens[0] in run.budget_ids
            ids = [] if is_carried else [scopes.budget(book, scopes.RUN_COST, subject, unit=USD).id, *tokens]
            run.profile_budget_ids = {**run.profile_budget_ids, self.profile_id: ids}
            book.save(run)
        budgets = [book.get(Budget, budget_id) for budget_id in run.profile_budget_ids[self.profile_id]]
        for budget, limit in zip(budgets, self.limits, strict=False):
            scopes.follow_limit(book, budget, limit + budget.granted)
        return budgets

    def _affordable(self, budgets: list[Budget], *, count_holds: bool) -> tuple[int, Budget]:
        """The highest cap that every budget covers, and the first budget that sets it."""
        cap, tightest = 1 << 62, budgets[0]
        for budget in budgets:
            room = (budget.limit or 0) - (budget.committed if count_holds else budget.used)
            most = self.ask.most_output(budget.unit, room)
            if most is not None and most < cap:
                cap, tightest = most, budget
        return cap, tightest

    def _affordable_input(self, budgets: list[Budget]) -> int:
        rooms = [((budget.limit or 0) - budget.used, budget.unit) for budget in budgets if budget.unit != OUTPUT_TOKENS]
        return min(room * MILLION // (self.ask.input_price or 1) if unit == USD else room for room, unit in rooms)

    def _shortfall(self, run: Run, short: Budget, cap: int) -> Refusal:
        return Refusal.of(short, self.ask.amounts(min(self.ask.wanted, cap)).counted_in(short.unit), run)

    def _refuse(self, book: Book, run: Run, attempt: Attempt, refusal: Refusal, *, is_busy: bool) -> Refused:
        facts = refusal.facts(book) | {"reason": refusal.reason}
        budget = None if is_busy else refusal.budget
        was_asked = budget is not None and asking.pending(book, budget.id) is not None
        if self.is_last_try if is_busy else not (self.awaits_approval and was_asked):
            log_refusal(book, refusal, attempt, facts)
        is_asked = budget is not None and asking.pending(book, budget.id) is not None
        return Refused(facts, book.get(Budget, run.budget_id).remaining or 0, is_busy, is_asked)


class Settle(Operation, kw_only=True):
    """Ends a call: at `spent`, or as released or unreconciled. Doing it twice is harmless. Gives what is left."""

    call_id: int
    state: str
    spent: Amounts = Amounts(0)
    report: Report | None = None

    def wants(self, book: Book) -> Iterable[Want]:
        yield Call, "id", self.call_id

    def apply(self, book: Book) -> int:
        call = book.get(Call, self.call_id)
        assert call.run_id
        run = book.get(Run, call.run_id)
        if call.state == HELD and self.state in (RELEASED, UNRECONCILED):
            if self.report:
                self.report.copy_to(call)
            holds.release(book, call, RELEASED) if self.state == RELEASED else holds.lose(book, call)
        elif call.state in (HELD, UNRECONCILED) and self.state != UNRECONCILED and self.report:
            holds.settle(book, call, self.spent, self.report)
            log_overrun(book, call, {})
        runs.keep_alive(book, run)
        return book.get(Budget, run.budget_id).remaining or 0


class Confirm(Operation, kw_only=True):
    """Checks that the caller is still who it was. For a lease that counts as use."""

    def apply(self, book: Book) -> None:
        runs.require_live_lease(book, self.caller)
        if self.caller.lease_run_id:
            runs.keep_alive(book, runs.lease_run(book, self.caller))
