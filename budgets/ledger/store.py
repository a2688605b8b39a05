"""Reads and writes the ledger's rows in plain SQL, a table at a time.

Rows cross to and from the database as one JSON document per statement. The database and msgspec do all the work per
row, and Python gives up the GIL once per statement, where a cursor would do so for every row.
"""

from collections.abc import Collection, Iterable
from functools import cache
from typing import Any, Generic

import msgspec
from django.apps import apps
from django.db import connection, models
from django.db.backends.utils import CursorWrapper

from budgets.rules.book import R
from budgets.rules.rows import FIGURES, Call, Entry, Head, Row, Run, Total

_encode = msgspec.json.Encoder().encode

# An id already belongs to one account. Every other column is looked up within the account.
BY_ID = ("id", "parent_id")


class Table(Generic[R]):
    """The SQL for one kind of row. The few differences between SQLite and PostgreSQL are all here."""

    def __init__(self, kind: type[R]) -> None:
        meta = apps.get_model("budgets", kind.__name__)._meta
        self.name = meta.db_table
        self.on_sqlite = connection.vendor == "sqlite"
        self.decode = msgspec.json.Decoder(list[kind], strict=False).decode  # type: ignore[valid-type]
        fields = kind.__struct_fields__
        columns = ", ".join(f'"{field}"' for field in fields)
        if self.on_sqlite:
            nested = {field.attname for field in meta.fields if isinstance(field, models.JSONField)}
            pairs = (f"""'{field}', {"json" if field in nested else ""}(t."{field}")""" for field in fields)
            self.as_json = f"json_group_array(json_object({', '.join(pairs)}))"
            values = ", ".join(f"json_extract(value, '$[{index}]')" for index in range(len(fields)))
            given = f"SELECT {values} FROM json_each(%s) WHERE true"
        else:
            self.as_json = "coalesce(json_agg(t), '[]')::text"
            given = f"SELECT {columns} FROM json_populate_recordset(NULL::{self.name}, %s::json)"
        self.insert = f"INSERT INTO {self.name} ({columns}) {given}"
        if kind is Total:
            sums = ", ".join(f'"{field}" = {self.name}."{field}" + excluded."{field}"' for field in FIGURES)
            identity = ", ".join(f'"{field}"' for field in ("account_id", *Total.identity))
            self.insert += f" ON CONFLICT ({identity}) DO UPDATE SET last_serial = excluded.last_serial, {sums}"
        elif kind is not Entry:
            updates = (f'"{field}" = excluded."{field}"' for field in fields if field not in ("id", "account_id"))
            self.insert += f" ON CONFLICT (id) DO UPDATE SET {', '.join(updates)}"

    def select(self, cursor: CursorWrapper, where: str, parameters: list[Any]) -> list[R]:
        cursor.execute(f"SELECT {self.as_json} FROM (SELECT * FROM {self.name} WHERE {where}) t", parameters)
        return self.decode(cursor.fetchone()[0])

    def one_of(self, column: str, values: Collection[Any]) -> tuple[str, Any]:
        if self.on_sqlite:
            return f'"{column}" IN (SELECT value FROM json_each(%s))', _encode(list(values)).decode()
        return f'"{column}" = ANY(%s)', list(values)

    def write(self, cursor: CursorWrapper, rows: list[R]) -> None:
        cursor.execute(
            self.insert, [_encode(list(map(msgspec.structs.astuple, rows)) if self.on_sqlite else rows).decode()]
        )


@cache
def table(kind: type[R]) -> Table[R]:
    return Table(kind)


def lock_accounts(cursor: CursorWrapper, account_ids: Iterable[int]) -> list[tuple[int, Head]]:
    """Each account's generation and head. On SQLite the transaction already has the only write lock."""
    fields = Head.__struct_fields__
    where, ids = table(Head).one_of("id", set(account_ids))
    cursor.execute(
        f"SELECT a.generation, {', '.join(f'h.{field}' for field in fields)}"
        f" FROM accounts_account a JOIN budgets_head h USING (id) WHERE {where} ORDER BY id"
        f"{'' if table(Head).on_sqlite else ' FOR NO KEY UPDATE'}",
        [ids],
    )
    return [(generation, Head(**dict(zip(fields, values, strict=True)))) for generation, *values in cursor.fetchall()]


def write(cursor: CursorWrapper, rows: Iterable[Row]) -> None:
    by_kind: dict[type[Row], list[Row]] = {}
    for row in rows:
        by_kind.setdefault(type(row), []).append(row)
    for kind, of_kind in by_kind.items():
        table(kind).write(cursor, of_kind)


class AccountRows:
    """The `Source` of one account's book."""

    def __init__(self, cursor: CursorWrapper, account_id: int, operations: int) -> None:
        self.cursor = cursor
        self.account_id = account_id
        self.operations = operations

    def rows(self, kind: type[R], column: str, values: Collection[Any]) -> list[R]:
        where, parameter = table(kind).one_of(column, values)
        if column in BY_ID:
            return table(kind).select(self.cursor, where, [parameter])
        return table(kind).select(self.cursor, f"account_id = %s AND {where}", [self.account_id, parameter])

    def open_holds(self, holder_id: int, agent_id: str, held: int | None) -> tuple[list[Call], bool]:
        limit = self.operations + 1
        where = f"holder_id = %s AND agent_id = %s AND held {'>' if held is None else '='} %s ORDER BY held LIMIT %s"
        calls = table(Call).select(self.cursor, where, [holder_id, agent_id, held or 0, limit])
        return calls, len(calls) < limit

    def due(self, kind: type[R], now: int, limit: int) -> list[R]:
        where = "account_id = %s AND expires_ms <= %s ORDER BY expires_ms LIMIT %s"
        return table(kind).select(self.cursor, where, [self.account_id, now, limit])

    def next_expiry(self) -> int | None:
        first: list[Call | Run] = [*self.due(Call, 2**62, 1), *self.due(Run, 2**62, 1)]
        return min((row.expires_ms for row in first if row.expires_ms), default=None)
