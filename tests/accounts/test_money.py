import pytest
from hypothesis import given
from hypothesis import strategies as st

from accounts.money import MAX_MICROS, format_dollars, parse_count, parse_dollars


@pytest.mark.parametrize(
    ("typed", "micros"),
    [
        ("$ 5", 5_000_000),
        (".5", 500_000),
        ("005", 5_000_000),
        (" 5.\n", 5_000_000),
        ("0.000001", 1),
        ("0.1000000", 100_000),
        ("1,000.50", 1_000_500_000),
        ("1\N{NO-BREAK SPACE}000", 1_000_000_000),
        ("\N{FULLWIDTH DIGIT FIVE}", 5_000_000),
    ],
)
def test_dollars_as_people_type_them(typed, micros):
    assert parse_dollars(typed) == micros


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("1,5", "not a comma"),
        ("1,500", "ambiguous"),
        ("0.0000001", "six decimal"),
        ("-1", "negative"),
        ("NaN", "Enter a number"),
        ("1e3", "Enter a number"),
        (".", "Enter a number"),
        ("$", "Enter a number"),
        ("9" * 5000, "too long"),
    ],
    ids=lambda value: value[:20],
)
def test_unclear_dollars_get_a_message(typed, message):
    with pytest.raises(ValueError, match=message):
        parse_dollars(typed)


def test_counts_take_separators_but_no_fractions():
    assert [parse_count(typed) for typed in ("500", "1,000", "2 000 000", "12.0")] == [500, 1000, 2_000_000, 12]
    for typed in ("1.5", "1.000", "1,5"):
        with pytest.raises(ValueError, match="number"):
            parse_count(typed)


@given(st.integers(0, MAX_MICROS))
def test_what_is_shown_reads_back_exactly(micros):
    assert parse_dollars(format_dollars(micros)) == micros
