"""An agent that never finishes. It knows only the gateway's URL and a key."""

import time
from collections.abc import Iterator
from itertools import count

import httpx

from accounts.money import format_dollars

TASK = "runaway"
CEILING_MICROS = 2_000_000
TEST_LOG = "FAILED test_checkout.py::test_total - AssertionError\n" * 120


def run_away(gateway: httpx.Client, pause_seconds: float) -> Iterator[str]:
    """Says what happens, a line at a time. Once refused, it goes on only if an operator raises its ceiling."""
    messages = [{"role": "user", "content": "Make the tests pass."}]
    for turn in count(1):
        body = {"model": "sonnet", "max_tokens": 4096, "messages": messages}
        answer = gateway.post("/v1/messages", json=body, headers={"x-agentbill-task": TASK})
        if answer.is_success:
            left = format_dollars(int(answer.headers["x-agentbill-remaining-micros"]), 6)
            yield f"  call {turn:>2}: {answer.json()['usage']['input_tokens']:>7,} tokens in, {left} left"
            messages.append({"role": "assistant", "content": answer.json()["content"]})
            messages.append({"role": "user", "content": f"Attempt {turn} failed.\n{TEST_LOG}"})
            time.sleep(pause_seconds)
            continue
        refused_at = _limits(gateway)
        yield f"  call {turn:>2}: HTTP {answer.status_code}. {answer.json()['error']['message']}"
        yield "\nThe agent is stopped. Give its run more and it goes on. Ctrl-C ends the demo and deletes its data."
        while _limits(gateway) == refused_at:
            time.sleep(1)


def _limits(gateway: httpx.Client) -> tuple[object, object]:
    task = gateway.get(f"/tasks/{TASK}").json()
    return task.get("ceiling_units"), task.get("stopped")
