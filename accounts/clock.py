"""Times as epoch milliseconds, which the ledger stores and the JSON routes send."""

import time
from datetime import UTC, datetime, timedelta

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MILLISECOND = timedelta(milliseconds=1)
DAY_MS = 86_400_000


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def to_ms(moment: datetime) -> int:
    return (moment - EPOCH) // MILLISECOND


def optional_ms(moment: datetime | None) -> int | None:
    return to_ms(moment) if moment else None


def from_ms(ms: int) -> datetime:
    return EPOCH + ms * MILLISECOND


def iso(ms: int) -> str:
    return from_ms(ms).isoformat(timespec="milliseconds").replace("+00:00", "Z")
