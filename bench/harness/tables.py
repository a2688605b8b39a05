"""Prints results as Markdown tables on standard output, and progress on standard error."""

import sys
from collections.abc import Sequence


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def figure(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.{0 if value >= 100 or value == int(value) else 1 if value >= 10 else 2}f}"


def verdict(ratio: float, *, must: float, aim: float | None) -> str:
    if ratio < must:
        return f"SHORT by {1 - ratio / must:.0%}"
    return "aim reached" if aim and ratio >= aim else "reached"


def print_table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(headings, *rows, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    print()
    for first, *others in [headings, rule, *rows]:
        cells = (cell.rjust(width) for cell, width in zip(others, widths[1:], strict=True))
        print(f"| {' | '.join([first.ljust(widths[0]), *cells])} |", flush=True)
