"""The rows of one account that a batch of operations works on."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, ClassVar, Protocol, TypeVar

from msgspec import Struct

from accounts.alerts import Alert
from budgets.rules.rows import HELD, SERIAL_BITS, Budget, Call, Head, Row, Run, Want

R = TypeVar("R", bound=Row)


class Source(Protocol):
    """One account's rows as they were when the book was opened."""

    def rows(self, kind: type[R], column: str, values: Collection[Any]) -> list[R]: ...

    def open_holds(self, holder_id: int, agent_id: str, held: int | None) -> tuple[list[Call], bool]:
        """The smallest open holds, of any size or of one, at least one per operation; and whether that is all."""


class Book:
    def __init__(self, source: Source, head: Head, *, now: int, public_url: str = "") -> None:
        self.public_url = public_url
        self._rows: dict[int, Any] = {}
        # For each kind of row, by column and value. None is a row that is known not to exist.
        self._found: defaultdict[type[Row], dict[tuple[str, Any], Any]] = defaultdict(dict)
        self.changed: dict[int, Row] = {}
        self.window_memo: dict[Any, tuple[Caller | None, list[Budget]]] = {}
        self.turn_page(source, head, now)

    def turn_page(self, source: Source, head: Head, now: int) -> None:
        """Starts a batch. What the last one read and wrote is kept, so nothing else may have changed the ledger."""
        self._forget_what_is_done()
        self.source = source
        self.head = head
        self.now = now
        self.changed = {}
        # Budgets whose counters have changed.
        self.moved: dict[int, Budget] = {}
        self.alerts: list[Alert] = []
        # Counts every change, so that the writer can tell whether a failed operation left any behind.
        self.edits = 0
        # What `totals.count` has summed, and the serial that this batch began after.
        self.tallies: dict[tuple[str, ...], list[int]] = {}
        self.run_tallies: dict[tuple[str, ...], list[int]] = {}
        self.opening_serial = head.serial
        self._new_runs: list[Run] = []
        self._holds: dict[tuple[int | None, str], dict[int, Call]] = {}
        self._holds_are_complete: dict[tuple[int, str, int | None], bool] = {}

    def _forget_what_is_done(self) -> None:
        """An ended call is rarely asked for again. Whatever names it goes too, so that no row has two copies."""
        self._found[Call] = {}
        for row in self.changed.values():
            if type(row) is Call and row.state != HELD:
                self._rows.pop(row.id)

    @property
    def size(self) -> int:
        return len(self._rows) + sum(map(len, self._found.values()))

    def next_serial(self) -> int:
        self.head.serial += 1
        return self.head.serial

    def row_id(self, serial: int) -> int:
        return self.head.account_id << SERIAL_BITS | serial

    def add(self, row: R) -> R:
        self.append(row)
        self._rows[row.id] = row
        self.save(row)
        if isinstance(row, Call):
            self._note_hold(row)
        elif isinstance(row, Run):
            self._new_runs.append(row)
        return row

    def append(self, row: Row) -> None:
        """Adds a row that nothing will look for."""
        row.account_id = self.head.account_id
        row.id = self.row_id(self.next_serial())
        self.changed[row.id] = row
        self.edits += 1

    def save(self, row: Row) -> None:
        self.changed[row.id] = row
        self.edits += 1
        for column in row.unique:
            if (value := getattr(row, column)) is not None:
                self._found[type(row)][column, value] = row

    def adopt(self, row: R) -> R:
        """The book's own copy of a row, which may be newer than the one read."""
        known: R = self._rows.setdefault(row.id, row)
        return known

    def _note_hold(self, call: Call) -> None:
        if call.holder_id:
            self._holds.setdefault((call.holder_id, call.agent_id), {})[call.id] = call

    def load(self, wants: Iterable[Want]) -> None:
        """Reads rows ahead, and the rows that they link to, in one query for each kind and column."""
        missing: dict[tuple[type[Row], str], list[Any]] = {}
        for kind, column, value in wants:
            found = self._found[kind]
            if (column, value) not in found and not (column == "id" and value in self._rows):
                found[column, value] = None
                missing.setdefault((kind, column), []).append(value)
        linked: list[Want] = []
        for (kind, column), values in missing.items():
            for row in self.source.rows(kind, column, values):
                self._found[kind][column, getattr(row, column)] = self.adopt(row)
                linked += row.links()
        if linked:
            self.load(linked)

    def find(self, kind: type[R], column: str, value: Any) -> R | None:
        row: R | None
        if column == "id" and value in self._rows:
            row = self._rows[value]
            return row if isinstance(row, kind) else None
        found = self._found[kind]
        if (column, value) not in found:
            self.load([(kind, column, value)])
        row = found[column, value]
        return row if row is not None and getattr(row, column) == value else None

    def get(self, kind: type[R], row_id: int) -> R:
        row: R | None = self._rows.get(row_id) or self.find(kind, "id", row_id)
        if row is None:
            raise LookupError(f"The ledger has no {kind.__name__} {row_id}.")
        return row

    def budgets(self, named: Sequence[tuple[Any, ...]]) -> list[Budget]:
        """Those of a call's draws, or of some moves."""
        known = self._rows.get
        return [known(item[0]) or self.get(Budget, item[0]) for item in named]

    def descendants(self, run: Run) -> list[Run]:
        found: list[Run] = []
        parent_ids = {run.id} if run.admitted_profile_id else set()
        while parent_ids:
            children = {child.id: self.adopt(child) for child in self.source.rows(Run, "parent_id", parent_ids)}
            children |= {child.id: child for child in self._new_runs if child.parent_id in parent_ids}
            self.load(link for child in children.values() for link in child.links())
            found += children.values()
            parent_ids = set(children)
        return found

    def open_holds(self, holder_id: int, agent_id: str, held: int) -> list[Call]:
        """Open preflight holds, among them the smallest and, if there is one, one of exactly `held`."""
        for size in (None, held):
            query = (holder_id, agent_id, size)
            if query not in self._holds_are_complete:
                calls, self._holds_are_complete[query] = self.source.open_holds(*query)
                for call in calls:
                    self._note_hold(self.adopt(call))
            if self._holds_are_complete[query]:
                break
        return [call for call in self._holds.get((holder_id, agent_id), {}).values() if call.holder_id]

    def watch_expiry(self, expires_ms: int) -> None:
        self.head.next_expiry_ms = min(self.head.next_expiry_ms or expires_ms, expires_ms)


class Caller(Struct, frozen=True, kw_only=True):
    """Who asks, with the configuration that applied when it was read."""

    account_id: int
    # The account's generation at that moment. None for one read inside the ledger's own transaction.
    generation: int | None = None
    key_id: str = ""
    is_admin: bool = False
    customer_id: str = ""
    # (scope, subject, "day" or "month") to micro-dollars.
    window_limits: Mapping[tuple[str, str, str], int] = {}
    warn_percents: Mapping[tuple[str, str, str], int] = {}
    is_paused: bool = False
    # A lease reaches only this run and its descendants.
    lease_run_id: int | None = None


class Operation(Struct, kw_only=True):
    """A change to the ledger. It raises a `Problem` to refuse bad input, and then nothing that it did is kept."""

    # Whether to drop it after a long wait: a hold for a caller who has given up would only strand money.
    perishable: ClassVar[bool] = False

    caller: Caller

    def wants(self, book: Book) -> Iterable[Want]:
        """Rows worth reading ahead, together with those of the rest of the batch."""
        return ()

    def apply(self, book: Book) -> Any:
        raise NotImplementedError
