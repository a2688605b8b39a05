"""How often a run may repeat a tool call before the gateway alerts, and before it pauses the run."""

from typing import Any

DEFAULT_ALERT_REPEATS = 10
DEFAULT_PAUSE_REPEATS = 30
MAX_REPEATS = 10_000


def loop_thresholds(profile: Any) -> tuple[int, int]:
    """Of a revision or a static profile. 0 is never."""
    alert, pause = profile.loop_alert_repeats, profile.loop_pause_repeats
    return DEFAULT_ALERT_REPEATS if alert is None else alert, DEFAULT_PAUSE_REPEATS if pause is None else pause
