"""Keyset paging, which costs the same on the last page as on the first."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from django.db.models import Model, QuerySet

from accounts.errors import InvalidRequest

M = TypeVar("M", bound=Model)


@dataclass(frozen=True)
class Slice(Generic[M]):
    rows: list[M]
    next_cursor: str | None


def newest_first(rows: QuerySet[M], *, cursor: str | None, limit: int = 50, by: str = "pk") -> Slice[M]:
    """`by` is an integer column that is unique among `rows`."""
    if cursor:
        if not (cursor.isascii() and cursor.isdecimal() and len(cursor) < 19):
            raise InvalidRequest("cursor: not one that this list gave out.", field="cursor")
        rows = rows.filter(**{f"{by}__lt": int(cursor)})
    found = list(rows.order_by(f"-{by}")[: limit + 1])
    return Slice(found[:limit], str(getattr(found[limit - 1], by)) if len(found) > limit else None)
