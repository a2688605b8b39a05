"""Streams rows as a CSV download that is safe to open, and that leaves the process to the calls it is admitting."""

import csv
import io
import re
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal

from django.http import StreamingHttpResponse

from accounts.errors import LimitExceeded

Cell = str | int | Decimal | None
Rows = Sequence[Sequence[Cell]]

# Each holds one of the threads that also serve pages.
MAX_EXPORTS = 4
# Where a cell may start, a sign that starts a formula, in its plain or full-width form. Spreadsheets in much of the
# world also split a line at semicolons.
FORMULA = re.compile(r"""(?:^|(?<=[;\t\r\n]))(?=[\s"]*[-=+@\uff0d\uff1d\uff0b\uff20])""")

_slots = threading.BoundedSemaphore(MAX_EXPORTS)
# Exports work one at a time, so that together they take no more of the interpreter than one does.
_turn = threading.Lock()


def decimal_dollars(micros: int) -> Decimal:
    return Decimal(micros).scaleb(-6)


def as_text(cell: Cell) -> Cell:
    """An apostrophe in front keeps a spreadsheet from running text as a formula."""
    return FORMULA.sub("'", cell) if isinstance(cell, str) else cell


class Download:
    """Holds a slot until the server closes the response, whether or not it was read to its end."""

    def __init__(self, header: Sequence[str], chunks: Iterable[Rows], opening: str) -> None:
        if not _slots.acquire(blocking=False):
            raise LimitExceeded(f"{MAX_EXPORTS} exports are already running. Try again when one has finished.")
        self.header, self.chunks, self.opening = header, iter(chunks), opening
        self.has_slot = True

    def __iter__(self) -> Iterator[str]:
        yield self.opening + _lines([self.header])
        while True:
            with _turn:
                started = time.thread_time()
                rows = next(self.chunks, None)
                if rows is None:
                    return
                text = _lines(rows)
                time.sleep(time.thread_time() - started)
            yield text

    def close(self) -> None:
        if self.has_slot:
            self.has_slot = False
            _slots.release()


def _lines(rows: Rows) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(map(as_text, row) for row in rows)
    return text.getvalue()


def csv_response(
    name: str, header: Sequence[str], chunks: Iterable[Rows], *, bom: bool = True
) -> StreamingHttpResponse:
    """Excel reads a file as UTF-8 only if it starts with the byte order mark."""
    return StreamingHttpResponse(
        Download(header, chunks, "\N{ZERO WIDTH NO-BREAK SPACE}" if bom else ""),
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": f'attachment; filename="{name}.csv"'},
    )
