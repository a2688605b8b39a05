"""A reservation id is a UUID (version 8) that starts with its call's serial number, so it needs no index."""

import secrets

from budgets.rules.book import Book
from budgets.rules.rows import SERIAL_BITS, Call


def new_reservation_id(call: Call) -> str:
    serial, random = f"{call.id % (1 << SERIAL_BITS):012x}", secrets.token_hex(9)
    return f"{serial[:8]}-{serial[8:]}-8{random[:3]}-8{random[3:6]}-{random[6:]}"


def call_id(book: Book, reservation_id: str) -> int:
    return book.row_id(int(reservation_id[:8] + reservation_id[9:13], 16) % (1 << SERIAL_BITS))


def find_reservation(book: Book, reservation_id: str) -> Call | None:
    call = book.find(Call, "id", call_id(book, reservation_id))
    return call if call and call.reservation_id == reservation_id.lower() else None
