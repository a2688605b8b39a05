"""Amounts as people type and read them. Money is integer micro-USD everywhere else."""

import re
import unicodedata

MICROS_PER_DOLLAR = 1_000_000
MAX_MICROS = 1_000_000 * MICROS_PER_DOLLAR

NUMBER = re.compile(r"(?P<whole>[0-9]*|[1-9][0-9]{0,2}(?:[, ][0-9]{3})+)(?:\.(?P<fraction>[0-9]*))?")


def parse_dollars(typed: str) -> int:
    """Micro-dollars, never rounded. Raises ValueError with a message for the person who typed it."""
    text = unicodedata.normalize("NFKC", typed).strip().removeprefix("$").strip()
    # A decimal comma and a thousands comma look alike here, and differ by a factor of a thousand.
    if re.fullmatch(r"[0-9]{1,3},[0-9]{3}", text):
        raise ValueError(f"{text} is ambiguous. Write {text.replace(',', '')} or {text.replace(',', '.')}.")
    whole, fraction = _digits(text, example="1.50")
    if len(fraction.rstrip("0")) > 6:
        raise ValueError("Use at most six decimal places.")
    return whole * MICROS_PER_DOLLAR + int(fraction[:6].ljust(6, "0"))


def parse_count(typed: str) -> int:
    """A whole number, with or without thousands separators. Raises ValueError as `parse_dollars` does."""
    whole, fraction = _digits(unicodedata.normalize("NFKC", typed).strip(), example="500")
    # "1.000" means a thousand in much of the world.
    if fraction.strip("0") or len(fraction) == 3:
        raise ValueError("Enter a whole number, without a decimal point.")
    return whole


def _digits(text: str, *, example: str) -> tuple[int, str]:
    if text.startswith(("-", "\N{MINUS SIGN}")):
        raise ValueError("The amount cannot be negative.")
    if len(text) > 40:
        raise ValueError("That number is too long.")
    match = NUMBER.fullmatch(text)
    if not match or not text.strip("."):
        hint = " Use a point for decimals, not a comma." if "," in text and "." in example else ""
        raise ValueError(f"Enter a number such as {example}.{hint}")
    return int(re.sub("[, ]", "", match["whole"]) or 0), match["fraction"] or ""


def dollar_places(*amounts: int | None) -> int:
    """The fewest decimals, from two, that show all of the amounts exactly."""
    return next(places for places in range(2, 7) if not any((a or 0) % 10 ** (6 - places) for a in amounts))


def format_dollars(micros: int, places: int = 0) -> str:
    """Exact, so a tiny cost never reads $0.00. `places` pads it to line up in a column."""
    whole, fraction = divmod(abs(micros), MICROS_PER_DOLLAR)
    decimals = f"{fraction:06d}"[: max(places, dollar_places(micros))]
    return f"{'-' if micros < 0 else ''}${whole:,}.{decimals}"
