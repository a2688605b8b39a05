"""Notices a conversation that ends in the same tool calls with the same results, over and over."""

from hashlib import sha256

from budgets.rules.halting import Loop
from gateway.parts import TOOL_CALL, Part

# In calls and results together, so an agent that alternates between a few tools is caught too.
LONGEST_CYCLE = 12


def find_loop(parts: list[Part], alert_at: int, pause_at: int) -> Loop | None:
    events = [part.tool_event for part in parts if part.tool_event]
    if len(events) < 4:
        return None
    best = None
    for length in range(2, min(LONGEST_CYCLE, len(events) // 2) + 1):
        cycle, repeats = events[-length:], 1
        while events[-length * (repeats + 1) : -length * repeats] == cycle:
            repeats += 1
        # Many parallel calls give a row of results with no call between them, and that is no loop.
        if repeats > (best.repeats if best else 1) and len({event[:1] == TOOL_CALL for event in cycle}) == 2:
            best = Loop(sha256(b"".join(sorted(cycle))).hexdigest()[:16], repeats, alert_at, pause_at)
    return best
