"""What providers counted for a run's earlier prompts. Only digests are kept, never the prompts."""

from hashlib import sha256
from typing import Any, NamedTuple

from budgets.models import Call, Run
from gateway.prompts import Prompt

MAX_RUNS = 4096
# A run's subagents each have a conversation of their own.
MAX_PER_RUN = 8
RECALLED_CALLS = 50


class RunKey(NamedTuple):
    account_id: int
    task_ref: str
    revision_id: str


class Earlier(NamedTuple):
    digests: tuple[bytes, ...]
    flags: int
    prompt_tokens: int
    # The stored answer that this call continued.
    previous_response: str = ""


class History:
    def __init__(self) -> None:
        self.prompts: list[Earlier] = []
        # Each stored answer's prompt and output together, which a call that continues it pays for again.
        self.responses: dict[str, int] = {}

    def add_prompt(self, prompt: Prompt, tokens: int, length: int | None = None) -> None:
        earlier = Earlier(prompt.digests[:length], prompt.flags, tokens, prompt.previous_response)
        others = [old for old in self.prompts if old.digests != earlier.digests[: len(old.digests)]]
        self.prompts = [earlier, *others[: MAX_PER_RUN - 1]]

    def add_response(self, response_id: str, tokens: int) -> None:
        self.responses[response_id] = tokens
        if len(self.responses) > MAX_PER_RUN:
            del self.responses[next(iter(self.responses))]


_histories: dict[RunKey, History] = {}


def history_of(run: RunKey) -> History:
    history = _histories.pop(run) if run in _histories else History()
    _histories[run] = history
    if len(_histories) > MAX_RUNS:
        del _histories[next(iter(_histories))]
    return history


def fingerprint(prompt: Prompt, length: int) -> str:
    """Stored with a call, so that another process can tell that a later prompt begins with this one."""
    return sha256(b"".join([prompt.previous_response.encode(), *prompt.digests[:length]])).hexdigest()[:32]


def stored_calls(run: RunKey) -> list[dict[str, Any]]:
    run_id = Run.objects.filter(account_id=run.account_id, task_ref=run.task_ref).values("pk")
    columns = ("source", "price_version", "details", "input", "cache_read", "cache_write", "cache_write_1h", "output")
    recent = Call.objects.filter(run=run_id[:1]).order_by("-pk").values(*columns)[:RECALLED_CALLS]
    return [dict(call) for call in recent if (call["source"], call["price_version"]) == ("gateway", run.revision_id)]


def recall(history: History, prompt: Prompt, calls: list[dict[str, Any]]) -> None:
    """Learns from calls that other processes made, or this one before it restarted. The newest comes first."""
    found = False
    for call in calls:
        details = call["details"] or {}
        tokens = call["input"] + call["cache_read"] + call["cache_write"] + call["cache_write_1h"]
        if prompt.previous_response and details.get("response") == prompt.previous_response:
            history.add_response(prompt.previous_response, tokens + call["output"])
        length, digest = details.get("prompt") or (0, "")
        if not found and 0 < length <= len(prompt.digests) and digest == fingerprint(prompt, length):
            history.add_prompt(prompt, tokens, length)
            found = True
