"""The SQL for each kind of row, in each database. All that differs between SQLite and PostgreSQL is here.

A table's rows go in one statement and come back as one JSON document. So Python gives up the GIL once per table, where
a cursor would do so for every row, and each time wait for the event loop to hand it back.
"""

from collections.abc import Collection
from functools import cache, lru_cache
from itertools import chain
from operator import attrgetter
from typing import Any, Generic

import msgspec
from django.apps import apps
from django.db import models

from budgets.rules.book import R
from budgets.rules.rows import FIGURES, Budget, Entry, Total

_encode = msgspec.json.Encoder().encode
_encode_lines = msgspec.json.Encoder().encode_lines

COUNTERS = ("settled", "reserved", "unreconciled", "updated_ms")
ROWS_PER_STATEMENT = 32
_counters = attrgetter("id", *COUNTERS)


class Table(Generic[R]):
    # For a parameter in a statement.
    mark: str
    as_json: str

    def __init__(self, kind: type[R]) -> None:
        self.meta = apps.get_model("budgets", kind.__name__)._meta
        self.name = self.meta.db_table
        self.fields = kind.__struct_fields__
        self.decode = msgspec.json.Decoder(list[kind], strict=False).decode  # type: ignore[valid-type]
        self.columns = _listed(self.fields)
        if kind is Total:
            sums = ", ".join(f'"{field}" = {self.name}."{field}" + excluded."{field}"' for field in FIGURES)
            identity = _listed(("account_id", *Total.identity))
            self.on_conflict = f"ON CONFLICT ({identity}) DO UPDATE SET last_serial = excluded.last_serial, {sums}"
        else:
            # Leaving out what never changes spares its indexes.
            changing = (field for field in self.fields if field not in ("id", "account_id", *kind.fixed))
            updates = ", ".join(f'"{field}" = excluded."{field}"' for field in changing)
            self.on_conflict = "" if kind is Entry else f"ON CONFLICT (id) DO UPDATE SET {updates}"

    def select(self, cursor: Any, where: str, parameters: list[Any]) -> list[R]:
        """`where` marks its parameters with "?"."""
        rows = f"SELECT * FROM {self.name} WHERE {where.replace('?', self.mark)}"
        return self.decode(cursor.execute(f"SELECT {self.as_json} FROM ({rows}) t", parameters).fetchone()[0])

    def one_of(self, column: str, values: Collection[Any]) -> tuple[str, Any]:
        raise NotImplementedError


def _listed(fields: tuple[str, ...]) -> str:
    return ", ".join(f'"{field}"' for field in fields)


def _by_row_count(before: str, width: int, after: str) -> list[str]:
    one_row = f"({', '.join('?' * width)})"
    return [f"{before} VALUES {', '.join([one_row] * count)} {after}" for count in range(ROWS_PER_STATEMENT + 1)]


def _execute_in_parts(cursor: Any, statements: list[str], values: list[Any], width: int) -> None:
    step = width * ROWS_PER_STATEMENT
    for start in range(0, len(values), step):
        part = values[start : start + step]
        cursor.execute(statements[len(part) // width], part)


class SqliteTable(Table[R]):
    mark = "?"

    def __init__(self, kind: type[R]) -> None:
        super().__init__(kind)
        nested = {field.attname for field in self.meta.fields if isinstance(field, models.JSONField)}
        self.nested = [index for index, field in enumerate(self.fields) if field in nested]
        pairs = (f"""'{field}', {"json" if field in nested else ""}(t."{field}")""" for field in self.fields)
        self.as_json = f"json_group_array(json_object({', '.join(pairs)}))"
        self.inserts = _by_row_count(f"INSERT INTO {self.name} ({self.columns})", len(self.fields), self.on_conflict)

    def one_of(self, column: str, values: Collection[Any]) -> tuple[str, Any]:
        return f'"{column}" IN (SELECT value FROM json_each(?))', _encode(list(values)).decode()

    def write(self, cursor: Any, rows: list[R]) -> None:
        width = len(self.fields)
        values = list(chain.from_iterable(map(msgspec.structs.astuple, rows)))
        for index in self.nested:
            # JSON has no raw line break, so a whole column can be encoded in one call.
            column = values[index::width]
            texts = _encode_lines(column).decode().split("\n")[:-1]
            values[index::width] = [None if text == "null" else text for text in texts] if None in column else texts
        _execute_in_parts(cursor, self.inserts, values, width)


class PostgresTable(Table[R]):
    mark = "%s"
    as_json = "coalesce(json_agg(t), '[]')::text"

    def __init__(self, kind: type[R]) -> None:
        super().__init__(kind)
        given = f"SELECT {self.columns} FROM json_populate_recordset(NULL::{self.name}, %s::json)"
        self.insert = f"INSERT INTO {self.name} ({self.columns}) {given} {self.on_conflict}"

    def one_of(self, column: str, values: Collection[Any]) -> tuple[str, Any]:
        return f'"{column}" = ANY(?)', list(values)


class Sqlite:
    table = staticmethod(cache(SqliteTable))
    # The transaction already has the only write lock.
    for_update = ""
    begin_reading = "BEGIN DEFERRED"
    counter_updates = _by_row_count(
        f"UPDATE budgets_budget SET {', '.join(f'{name} = column{at}' for at, name in enumerate(COUNTERS, 2))} FROM (",
        1 + len(COUNTERS),
        ") WHERE id = column1",
    )

    def cursor(self, connection: Any) -> Any:
        return connection.cursor()

    def write(self, cursor: Any, by_kind: dict[Any, list[Any]], moved: list[Budget]) -> None:
        for kind, rows in by_kind.items():
            self.table(kind).write(cursor, rows)
        _execute_in_parts(
            cursor, self.counter_updates, list(chain.from_iterable(map(_counters, moved))), 1 + len(COUNTERS)
        )


class Postgres:
    table = staticmethod(cache(PostgresTable))
    for_update = "FOR NO KEY UPDATE"
    begin_reading = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"

    def cursor(self, connection: Any) -> Any:
        """Django's own cursor has the server parse and plan every statement anew."""
        import psycopg

        # Only the statements below ask to be prepared. A query's plan has to follow its table's growth.
        connection.prepare_threshold = 2**62
        return psycopg.Cursor(connection)

    def write(self, cursor: Any, by_kind: dict[Any, list[Any]], moved: list[Budget]) -> None:
        if moved:
            by_kind.setdefault(Budget, []).extend(moved)
        kinds = tuple(sorted(by_kind, key=lambda kind: str(kind.__name__)))
        cursor.execute(self._statement(kinds), [_encode(by_kind[kind]).decode() for kind in kinds], prepare=True)

    @staticmethod
    @lru_cache(maxsize=64)
    def _statement(kinds: tuple[Any, ...]) -> str:
        """Every table in one round trip."""
        inserts = (f"t{index} AS ({Postgres.table(kind).insert})" for index, kind in enumerate(kinds))
        return f"WITH {', '.join(inserts)} SELECT"


DIALECTS: dict[str, Sqlite | Postgres] = {"sqlite": Sqlite(), "postgresql": Postgres()}
