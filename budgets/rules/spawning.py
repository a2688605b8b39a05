"""Runs that are admitted with their whole cap, their children, and their end."""

from accounts.errors import Conflict, InvalidInput, LimitExceeded
from budgets.rules import holds, runs, scopes
from budgets.rules.book import Book, Operation
from budgets.rules.refusals import Attempt, Refusal, log_refusal
from budgets.rules.rows import INPUT_TOKENS, OUTPUT_TOKENS, USD, Amounts, Budget, Run

MAX_DEPTH = 8


class Spawn(Operation, kw_only=True):
    """Opens a dollar run with three limits: a child if the caller is a lease. Gives the run, or the refusal."""

    task_ref: str
    agent_id: str
    profile_id: str
    limits: Amounts
    idle_ms: int

    def apply(self, book: Book) -> Run | LimitExceeded:
        runs.require_live_lease(book, self.caller)
        if book.find(Run, "task_ref", self.task_ref):
            raise Conflict(f"task_ref: a run named {self.task_ref} already exists.", code="task_exists")
        parent = runs.lease_run(book, self.caller) if self.caller.lease_run_id else None
        if halt := Refusal.of_halt(book, self.caller, parent, self.limits.cost):
            return self._refuse(book, halt, 0)
        return self._spawn_child(book, parent) if parent else self._admit(book)

    def _admit(self, book: Book) -> Run | LimitExceeded:
        customer_id = scopes.customer_name(self.caller, "")
        windows = scopes.windows(book, self.caller, scopes.window_owners(self.caller, customer_id, self.profile_id))
        if short := holds.first_shortfall(windows, self.limits):
            headroom = min(found.remaining for found in windows if found.remaining is not None)
            return self._refuse(book, Refusal.of(short, self.limits.cost, None), headroom)
        run = self._open(book, customer_id, self.profile_id)
        budget = book.get(Budget, run.budget_id)
        budget.backer_ids = [window.id for window in windows]
        holds.post(book, "admitted", None, holds.backer_moves(budget, (0, 0, 0)), is_estimate=True)
        return run

    def _refuse(self, book: Book, refusal: Refusal, headroom: int) -> LimitExceeded:
        facts = {**refusal.facts(book), "headroom_micros": headroom}
        task_ref = refusal.run.task_ref if refusal.run else ""
        log_refusal(
            book, refusal, Attempt("spawn", self.agent_id, scopes.customer_name(self.caller, ""), task_ref), facts
        )
        problem = LimitExceeded(facts["message"])
        problem.facts = {"code": "LIMIT_EXCEEDED", **facts}
        return problem

    def _spawn_child(self, book: Book, parent: Run) -> Run:
        if len(list(runs.lineage(book, parent))) >= MAX_DEPTH:
            raise InvalidInput(f"Runs nest at most {MAX_DEPTH} deep.")
        runs.keep_alive(book, parent)
        run = self._open(book, parent.customer_id, parent.admitted_profile_id)
        run.parent_id = parent.id
        run.budget_ids += parent.budget_ids
        return run

    def _open(self, book: Book, customer_id: str, admitted_profile_id: str) -> Run:
        scopes.customer(book, customer_id)
        run = runs.open_run(
            book,
            self.caller,
            self.task_ref,
            agent_id=self.agent_id,
            customer_id=customer_id,
            unit=USD,
            ceiling=self.limits.cost,
        )
        run.budget_ids += [found.id for found in token_budgets(book, run, self.profile_id, self.limits)]
        run.admitted_profile_id = admitted_profile_id
        run.idle_ms, run.expires_ms = self.idle_ms, book.now + self.idle_ms
        book.watch_expiry(run.expires_ms)
        return run


def token_budgets(book: Book, run: Run, profile_id: str, limits: Amounts) -> list[Budget]:
    subject = scopes.profile_subject(profile_id, run.task_ref)
    return [
        scopes.budget(book, scopes.RUN_INPUT, subject, unit=INPUT_TOKENS, limit=limits.input_tokens),
        scopes.budget(book, scopes.RUN_OUTPUT, subject, unit=OUTPUT_TOKENS, limit=limits.output_tokens),
    ]


def close(book: Book, run: Run) -> None:
    """Ends a run and its descendants. Calls in flight keep their holds, and their spend still counts."""
    for found in [run, *book.descendants(run)]:
        if not found.closed_ms:
            found.closed_ms, found.expires_ms = book.now, None
            book.save(found)
            budget = book.get(Budget, found.budget_id)
            holds.amend(book, budget, limit=budget.limit, is_open=False)


class Close(Operation, kw_only=True):
    task_ref: str

    def apply(self, book: Book) -> Run:
        run = runs.require_run(book, self.caller, self.task_ref)
        runs.require_own(self.caller, run, "close")
        close(book, run)
        return run
