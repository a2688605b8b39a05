"""Stopping a run with its descendants, by hand or because it loops, and resuming it."""

from typing import NamedTuple

from accounts.alerts import Alert
from accounts.errors import Conflict
from budgets.rules import runs
from budgets.rules.book import Book, Operation
from budgets.rules.rows import Run
from budgets.rules.wording import run_path

BY_OPERATOR = "operator"
BY_LOOP = "loop"
MAX_LOOPS_REMEMBERED = 8


def set_stop(book: Book, run: Run, reason: str) -> None:
    """An empty reason resumes it. A descendant that was stopped by itself stays stopped."""
    run.stop_reason = reason
    run.is_refusing = run.is_refusing and bool(reason)
    for found in [run, *book.descendants(run)]:
        found.halted_by = next((above.task_ref for above in runs.lineage(book, found) if above.stop_reason), "")
        book.save(found)


class SetStop(Operation, kw_only=True):
    """Gives whether anything changed."""

    task_ref: str
    stopped: bool

    def apply(self, book: Book) -> bool:
        run = runs.require_run(book, self.caller, self.task_ref)
        if not self.stopped and not run.stop_reason and run.halted_by:
            raise Conflict(f"This run is stopped with run {run.halted_by}. Resume that one.")
        if bool(run.stop_reason) == self.stopped:
            return False
        set_stop(book, run, BY_OPERATOR if self.stopped else "")
        return True


class Loop(NamedTuple):
    """The same tool calls with the same results, at the end of a conversation."""

    digest: str
    repeats: int
    # The profile's two thresholds; 0 is never.
    alert_at: int
    pause_at: int


def watch_loop(book: Book, run: Run, loop: Loop) -> None:
    # The repeats stay in the conversation after a resume, so the count starts again from the last pause.
    pauses = not run.halted_by and 0 < loop.pause_at <= loop.repeats - run.loops.get(loop.digest, 0)
    if not pauses and not (0 < loop.alert_at <= loop.repeats and loop.digest not in run.loops):
        return
    run.loops = {**dict(list(run.loops.items())[1 - MAX_LOOPS_REMEMBERED :]), loop.digest: loop.repeats * pauses}
    book.save(run)
    if pauses:
        set_stop(book, run, BY_LOOP)
    book.alerts.append(
        Alert(
            kind="run.loop",
            key=f"{run.id}/{loop.digest}/{loop.repeats * pauses}",
            summary=f"Run {run.task_ref} has made the same tool call with the same result {loop.repeats} times"
            f"{', and is paused' if pauses else ''}.",
            path=run_path(run.task_ref),
            details={"taskRef": run.task_ref, "repeats": loop.repeats, "paused": pauses},
        )
    )
