"""Reads and writes the ledger's rows inside a transaction, on the driver's own cursor."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from django.db import connections, transaction

from budgets.ledger.tables import DIALECTS, Table
from budgets.rules.book import R
from budgets.rules.rows import Budget, Call, Head, Row, Run

# An id already belongs to one account. Every other column is looked up within the account.
BY_ID = ("id", "parent_id")
HEAD_COLUMNS = ", ".join(f"h.{field}" for field in Head.__struct_fields__)


class Store:
    def __init__(self, database: Any) -> None:
        self.dialect = DIALECTS[database.vendor]
        self.cursor = self.dialect.cursor(database.connection)
        self.errors = database.wrap_database_errors

    def table(self, kind: type[R]) -> Table[R]:
        table: Table[R] = self.dialect.table(kind)
        return table

    def lock_accounts(self, account_ids: Collection[int]) -> list[tuple[int, Head]]:
        """Each account's generation and head. They are locked in id order, so that no two writers deadlock."""
        marks = ", ".join([self.table(Head).mark] * len(account_ids))
        joined = f"accounts_account a JOIN budgets_head h USING (id) WHERE id IN ({marks}) ORDER BY id"
        found = self.cursor.execute(
            f"SELECT a.generation, {HEAD_COLUMNS} FROM {joined} {self.dialect.for_update}", list(account_ids)
        )
        fields = Head.__struct_fields__
        return [(generation, Head(**dict(zip(fields, row, strict=True)))) for generation, *row in found.fetchall()]

    def write(self, rows: Iterable[Row], moved: list[Budget]) -> None:
        by_kind: dict[type[Row], list[Row]] = {}
        for row in rows:
            by_kind.setdefault(type(row), []).append(row)
        if by_kind:
            self.dialect.write(self.cursor, by_kind, moved)


@contextmanager
def opened() -> Iterator[Store]:
    """A transaction, or a savepoint inside the caller's. The driver's errors come out as Django's."""
    database = connections["default"]
    with transaction.atomic(), database.wrap_database_errors:
        yield Store(database)


@contextmanager
def snapshot() -> Iterator[None]:
    """The ORM's reads inside it all see one moment, and no writer waits for them."""
    database = connections["default"]
    with database.cursor() as cursor:
        # On the driver's own connection, because on SQLite Django's BEGIN would take the write lock.
        database.connection.execute(DIALECTS[database.vendor].begin_reading)
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")


class AccountRows:
    """The `Source` of one account's book."""

    def __init__(self, store: Store, account_id: int, operations: int) -> None:
        self.store = store
        self.account_id = account_id
        self.operations = operations

    def _select(self, kind: type[R], where: str, *parameters: Any) -> list[R]:
        with self.store.errors:
            return self.store.table(kind).select(self.store.cursor, where, list(parameters))

    def rows(self, kind: type[R], column: str, values: Collection[Any]) -> list[R]:
        where, parameter = self.store.table(kind).one_of(column, values)
        if column in BY_ID:
            return self._select(kind, where, parameter)
        return self._select(kind, f"account_id = ? AND {where}", self.account_id, parameter)

    def open_holds(self, holder_id: int, agent_id: str, held: int | None) -> tuple[list[Call], bool]:
        limit = self.operations + 1
        where = f"holder_id = ? AND agent_id = ? AND held {'>' if held is None else '='} ? ORDER BY held LIMIT ?"
        calls = self._select(Call, where, holder_id, agent_id, held or 0, limit)
        return calls, len(calls) < limit

    def due(self, kind: type[R], now: int, limit: int) -> list[R]:
        where = "account_id = ? AND expires_ms <= ? ORDER BY expires_ms LIMIT ?"
        return self._select(kind, where, self.account_id, now, limit)

    def next_expiry(self) -> int | None:
        first: list[Call | Run] = [*self.due(Call, 2**62, 1), *self.due(Run, 2**62, 1)]
        return min((row.expires_ms for row in first if row.expires_ms), default=None)
