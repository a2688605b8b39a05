"""How close a window is to its policy's limit."""

from typing import Literal

State = Literal["ok", "warning", "exceeded"]


def threshold_state(total: int, *, limit: int, warn_percent: int) -> State:
    """Each state begins exactly at its figure, with no rounding."""
    if total >= limit:
        return "exceeded"
    return "warning" if total * 100 >= limit * warn_percent else "ok"
