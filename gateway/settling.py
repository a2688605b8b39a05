"""Decides what a finished call cost, and tells the ledger."""

from typing import Any

from msgspec.structs import asdict, replace

from accounts.errors import Unavailable
from budgets.ledger.background import retry_later
from budgets.ledger.writer import writer
from budgets.rules.book import Caller
from budgets.rules.rows import RELEASED, SETTLED, UNRECONCILED, Amounts
from gateway import flights, history, parts
from gateway.admission import Settle
from gateway.families.base import Meter
from gateway.holding import ModelCall
from gateway.usage import Usage, billed_tokens, charge

# Hosted tools whose whole cost shows in the usage report.
METERED_TOOLS = ("web_search", "web_fetch", "compact", "context_management", "tool_search")
# A provider that cuts a prompt to fit does so near the window's end.
TRUSTED_WINDOW_PERCENT = 90


def refused_unbilled(status: int) -> bool:
    """A 303 says that the request was carried out, and most 5xx leave that open."""
    return (300 <= status < 500 and status != 303) or status in (503, 529)


def settlement(call: ModelCall, call_id: int, meter: Meter, *, was_unbilled: bool, **marks: Any) -> Settle:
    caller = Caller(account_id=call.run.account_id)
    usage = meter.usage
    # A report of no prompt at all is a placeholder, not a count.
    if usage is None or not (usage.tokens.prompt or usage.reported_micros):
        is_free = was_unbilled or (meter.has_failed and not meter.has_output)
        state = RELEASED if is_free else UNRECONCILED
        return Settle(caller=caller, call_id=call_id, state=state, report=call.report(**marks))
    tokens = billed_tokens(usage, asked_hour_cache=bool(call.prompt.flags & parts.ASKS_HOUR_CACHE))
    has_unmetered_tool = any(not name.startswith(METERED_TOOLS) for name in call.body.hosted_tools)
    cost = charge(call.route.rates, tokens, usage, call.fees if has_unmetered_tool else 0)
    report = call.report(**marks, **_remember(call, usage), searches=usage.searches)
    return Settle(
        caller=caller,
        call_id=call_id,
        state=SETTLED,
        spent=Amounts(cost, tokens.prompt, tokens.output),
        report=replace(report, list_price=cost, **asdict(tokens)),
    )


def _remember(call: ModelCall, usage: Usage) -> dict[str, Any]:
    """Keeps the provider's count for the run's next call: here, and as marks on this call for other processes."""
    prompt, tokens, marks = call.prompt, usage.tokens, dict[str, Any]()
    window = call.route.context_window
    if usage.was_edited or (window and tokens.prompt * 100 > window * TRUSTED_WINDOW_PERCENT):
        return marks
    if prompt.is_repeatable and tokens.prompt:
        call.history.add_prompt(prompt, tokens.prompt)
        marks["prompt"] = [len(prompt.digests), history.fingerprint(prompt, len(prompt.digests))]
    if usage.response_id and call.family.stores_answers(call.body):
        call.history.add_response(usage.response_id, tokens.prompt + tokens.output)
        marks["response"] = usage.response_id
    return marks


async def settle(operation: Settle) -> int | None:
    """What the run has left; or None if the database is down, and then the hold counts until a retry gets through."""

    async def write() -> int:
        remaining: int = await writer.submit(operation)
        flights.land(operation.caller.account_id, operation.call_id)
        return remaining

    try:
        return await write()
    except Unavailable:
        retry_later(write)
        return None
