"""Word-by-word search over catalog entries, in memory."""

import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from catalog.entries import Entry

# Runs of letters and runs of digits, so that 4.5 is 4-5 and gpt4o is gpt-4o.
PIECE = re.compile(r"[^\W\d_]+|\d+")


class Row(NamedTuple):
    entry: Entry
    # The pieces of every name, with a space on both sides of each.
    text: str
    id_pieces: str


class Index:
    def __init__(self, entries: Iterable[Entry]) -> None:
        self.entries = sorted(entries, key=lambda entry: (entry.provider_model_id.lower(), entry.provider_model_id))
        self._rows = [_row(entry) for entry in self.entries]

    def find(self, query: str) -> list[Entry]:
        """The entries that have every word, best first. With no query, all of them in order of id."""
        words = list(dict.fromkeys(filter(None, map(_pieces, query.split()))))
        if not words:
            return [entry for entry in self.entries if query in entry.provider_model_id]
        rows = self._rows
        for word in words:
            rows = [row for row in rows if word in row.text]
        typed, phrase = query.lower(), f" {_pieces(query)} "
        starts, wholes = [f" {word}" for word in words], [f" {word} " for word in words]

        def rank(row: Row) -> tuple[bool, int, bool, int]:
            return (
                row.entry.provider_model_id.lower() != typed,
                -sum(map(row.text.__contains__, starts + wholes)),
                phrase not in row.text,
                # The model itself comes before its variants, which add to its id.
                row.id_pieces.count(" "),
            )

        return [row.entry for row in sorted(rows, key=rank)]


def _row(entry: Entry) -> Row:
    names = [_pieces(name) for name in (entry.provider_model_id, entry.display_name, entry.canonical_model_id or "")]
    return Row(entry, f" {' | '.join(names)} ", names[0])


def _pieces(text: str) -> str:
    return " ".join(PIECE.findall(unicodedata.normalize("NFKC", text).casefold()))
