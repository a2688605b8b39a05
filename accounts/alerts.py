from msgspec import Struct

# Every kind of alert, and what a person would call it.
KINDS = {
    "policy.warning": "A spend limit reaches its warning level",
    "policy.exceeded": "A spend limit is reached",
    "run.near_ceiling": "A run has spent 80% of its ceiling",
    "run.at_ceiling": "A run is at its ceiling, with any request for more that this raises",
    "run.loop": "A run repeats the same tool call",
    "run.more_requested": "An agent itself asks for more for its run",
    "call.overrun": "Spend is recorded above a hold or a limit",
    "call.unreconciled": "A call's cost is unknown",
    "step.anomaly": "A step is far larger than usual",
    "profile.repriced": "A profile's catalog price has changed",
    "credential.failing": "A credential starts failing",
}


class Alert(Struct, kw_only=True, frozen=True):
    """Something to tell an account about. It has no Django in it, so the ledger's rules can raise one."""

    kind: str
    # Within an account and a kind, an alert with this key fires only once.
    key: str
    # One sentence. It can hold users' text, and never holds a secret.
    summary: str
    # The dashboard page to open.
    path: str
    details: dict[str, str | int | bool | None] = {}
