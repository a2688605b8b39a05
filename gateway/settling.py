"""Decides what a finished call cost, and tells the ledger."""

import asyncio
import logging
from typing import Any

from accounts.errors import Unavailable
from budgets.ledger import background
from budgets.ledger.writer import writer
from budgets.rules.book import Caller
from budgets.rules.rows import RELEASED, SETTLED, UNRECONCILED, Amounts
from gateway import flights, history, parts
from gateway.admission import Settle
from gateway.families.base import Meter
from gateway.holding import ModelCall
from gateway.usage import Usage, billed_tokens, charge

logger = logging.getLogger(__name__)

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
    has_unmetered_tool = call.fees and any(
        not name.startswith(call.family.metered_tools) for name in call.body.hosted_tools
    )
    cost = charge(call.route.rates, tokens, usage, call.fees if has_unmetered_tool else 0)
    return Settle(
        caller=caller,
        call_id=call_id,
        state=SETTLED,
        spent=Amounts(cost, tokens.prompt, tokens.output),
        report=call.report(tokens, cost, searches=usage.searches, **marks, **_remember(call, usage)),
    )


def _remember(call: ModelCall, usage: Usage) -> dict[str, Any]:
    """Keeps the provider's count for the run's next call: here, and as marks on this call for other processes."""
    prompt, tokens = call.prompt, usage.tokens
    marks: dict[str, Any] = {}
    window = call.route.context_window
    if usage.was_edited or (window and tokens.prompt * 100 > window * TRUSTED_WINDOW_PERCENT):
        return marks
    if prompt.is_repeatable and tokens.prompt:
        call.history.add_prompt(prompt, tokens.prompt)
        marks["prompt"] = [len(prompt.digests), history.fingerprint(prompt, len(prompt.digests))]
    if usage.response_id and call.stores_answer:
        call.history.add_response(usage.response_id, tokens.prompt + tokens.output)
        marks["response"] = usage.response_id
    return marks


def settle(operation: Settle) -> asyncio.Future[int | None]:
    """Gives what the run has left, or None if that could not be written yet. Then its hold counts until a retry
    gets through. Cancelling the wait changes nothing."""
    outcome: asyncio.Future[int | None] = asyncio.get_running_loop().create_future()

    def written(write: asyncio.Future[int]) -> None:
        if error := write.exception():
            _retry(operation, error)
        else:
            flights.land(operation.caller.account_id, operation.call_id)
        if not outcome.done():
            outcome.set_result(None if error else write.result())

    writer.submit(operation).add_done_callback(written)
    return outcome


def _retry(operation: Settle, error: BaseException) -> None:
    if not isinstance(error, Unavailable):
        logger.error("A call could not be settled, so it stays at its full hold.", exc_info=error)
        operation = Settle(caller=operation.caller, call_id=operation.call_id, state=UNRECONCILED)

    async def write() -> None:
        await writer.submit(operation)
        flights.land(operation.caller.account_id, operation.call_id)

    # No bound is needed: while the database is away, no new call begins.
    background.start(background.keep_trying(write))
