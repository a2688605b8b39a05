"""Takes a call from its body to a committed hold: bounds it, tightens the bound if that matters, and waits its turn."""

import asyncio
import time
from contextlib import suppress
from itertools import islice
from typing import Any

from msgspec.structs import asdict, replace

from accounts.errors import InvalidInput, InvalidRequest, LimitExceeded, Problem
from accounts.json_input import storable
from budgets.callers import Identity
from budgets.ceiling_api.endpoint import Request
from budgets.ledger.background import in_thread
from budgets.ledger.writer import writer
from budgets.rules.rows import Amounts
from budgets.rules.totals import Report
from catalog.prices import Level, Tokens
from gateway import bounds, flights, history, pinning, upstream
from gateway.admission import FULL_ANSWER, Admit, Admitted, Ask, Confirm, Refused, Tight
from gateway.body import UNREADABLE, Body, decode, encode
from gateway.choosing import choose_payer, permissions_of
from gateway.connections import Broken, NotSent
from gateway.downstream import Downstream, header_text
from gateway.families.base import Family
from gateway.loops import find_loop
from gateway.models import PROCESS_ID
from gateway.prompts import prepare, search_cost
from gateway.usage import BadUsage, count
from models_app.routes import Route

WAIT_SECONDS = 20
# For a call that names no cap, on a model whose longest answer is unknown. More would get many models to refuse.
DEFAULT_OUTPUT_TOKENS = 16_384
COUNT_SECONDS = 10
# Ordinary text never has fewer tokens than one for this many bytes.
MOST_BYTES_PER_TOKEN = 8
MAX_LISTED_DROPS = 40
NO_TOKENS = Tokens()


class OverBudget(Problem):
    status = 402
    code = "budget_exceeded"


class ModelCall:
    """One request, prepared for its route. `hold` returns only when its worst case is committed in the ledger."""

    # Of the latest try for a hold.
    admit: Admit
    level: Level
    wanted: int
    is_last_try: bool

    def __init__(self, family: Family, request: Request, identity: Identity, route: Route, body: Body) -> None:
        self.family, self.identity, self.route, self.body = family, identity, route, body
        self.payer = choose_payer(request, identity)
        self.headers = upstream.headers_for(route, family, request, self.payer.task_ref)
        self.asked_model = str(body.fields.get("model") or "")
        self.is_substituted = self.asked_model not in (route.model, route.profile_id)
        self.asked_output = family.asked_output(body)
        self.choices = family.choices(body)
        permissions = permissions_of(route)
        pinning.refuse_dearer_endpoints(body)
        self.prompt = prepare(
            family, body, route, permissions & identity.lease.allowed if identity.lease else permissions
        )
        self.run = history.RunKey(identity.caller.account_id, self.payer.task_ref, route.revision_id)
        self.history = history.history_of(self.run)
        self.fees = max(route.hosted_tool_allowance_micros or 0, search_cost(route)) if body.hosted_tools else 0
        self.cap = 0

    def report(self, tokens: Tokens = NO_TOKENS, cost: int | None = None, **marks: Any) -> Report:
        route = self.route
        marks["asked_cap"], marks["cap"] = self.asked_output or self.wanted, self.cap
        if self.is_substituted:
            marks["asked_model"] = storable(self.asked_model[:100])
        if self.body.dropped:
            marks["dropped"] = self.dropped
        return Report(
            provider=route.provider.id if route.provider else "",
            model=route.model,
            price_version=route.revision_id,
            list_price=cost,
            details={name: mark for name, mark in marks.items() if mark},
            **asdict(tokens),
        )

    @property
    def dropped(self) -> list[str]:
        return list(islice(self.body.dropped, MAX_LISTED_DROPS))

    async def hold(self, downstream: Downstream, arrived_at: float) -> Admitted:
        downstream.headers[b"x-agentbill-task"] = header_text(self.payer.task_ref)
        outcome = await self._admit_with_closest_bound()
        pause, busy_until = 0.1, time.monotonic() + WAIT_SECONDS
        while isinstance(outcome, Refused):
            awaits_approval = outcome.is_asked and time.monotonic() < arrived_at + self.identity.key.wait_seconds
            if awaits_approval:
                busy_until = time.monotonic() + WAIT_SECONDS
            elif not outcome.is_busy or self.admit.is_last_try:
                break
            downstream.is_gone()
            await (asyncio.sleep(pause) if awaits_approval else flights.next_landing(self.run.account_id, pause))
            if downstream.is_gone():
                raise InvalidRequest("The client left while its call waited.")
            pause, is_last_try = min(pause * 1.5, 1), time.monotonic() > busy_until
            self.admit = replace(
                self.admit, may_tighten=not awaits_approval, is_last_try=is_last_try, awaits_approval=awaits_approval
            )
            retried = await writer.submit(self.admit)
            # The calls that it waited for have used money, but may also have counted its prompt.
            outcome = await self._admit_with_closest_bound(is_last_try) if isinstance(retried, Tight) else retried
        downstream.headers[b"x-agentbill-remaining-micros"] = b"%d" % outcome.remaining
        if isinstance(outcome, Refused):
            raise _refusal(outcome)
        self.cap = outcome.cap
        return outcome

    async def _admit_with_closest_bound(self, is_last_try: bool = False) -> Admitted | Refused:
        """The database and the provider are asked only when what this process knows is not enough."""
        self.is_last_try, bound = is_last_try, self._bound()
        was_hidden = bound.tokens is None
        if was_hidden:
            bound = await self._recall()
            bound = bound if bound.tokens is not None else await self._count() or bound
        outcome = await self._try(bound, may_tighten=not was_hidden)
        if isinstance(outcome, Tight):
            bound = await self._recall()
            unknown = (bound.tokens or 0) - bound.counted - self.prompt.overhead
            if bound.counted and unknown and bound.counted + unknown // MOST_BYTES_PER_TOKEN < outcome.affordable_input:
                outcome = await self._try(bound, may_tighten=True)
                bound = (await self._count() or bound) if isinstance(outcome, Tight) else bound
        if isinstance(outcome, Tight):
            outcome = await self._try(bound, may_tighten=False)
        assert not isinstance(outcome, Tight)
        return outcome

    def _bound(self) -> bounds.Bound:
        return bounds.input_bound(self.prompt, self.route, self.history)

    async def _recall(self) -> bounds.Bound:
        history.recall(self.history, self.prompt, await in_thread(history.stored_calls, self.run))
        return self._bound()

    async def _count(self) -> bounds.Bound | None:
        """The provider's own count, which is free, where it offers one."""
        counted = {name: value for name, value in self.body.fields.items() if name in self.family.count_fields}
        # Stored content that the counting route does not take would be missing from its answer.
        if bounds.provider_id(self.route) not in ("anthropic", "openai") or not self.family.count_path:
            return None
        if {"prompt", "thread"} & self.body.fields.keys():
            return None
        await writer.submit(Confirm(caller=self.identity.caller))
        with suppress(NotSent, Broken, TimeoutError, *UNREADABLE, BadUsage):
            async with asyncio.timeout(COUNT_SECONDS):
                url = self.route.upstream_url + self.family.count_path
                with await upstream.post(url, self.headers, encode(counted)) as response:
                    tokens = count(decode(await upstream.read_whole(response)), "input_tokens", required=True)
            if self.prompt.is_repeatable:
                self.history.add_prompt(self.prompt, tokens)
            return bounds.Bound(tokens + self.prompt.overhead, tokens)
        return None

    async def _try(self, bound: bounds.Bound, *, may_tighten: bool) -> Admitted | Refused | Tight:
        route = self.route
        known = [tokens for tokens in (bound.tokens, route.context_window) if tokens is not None]
        if not known:
            raise InvalidInput(
                "This call has input that its body does not show (a file, or a stored response), and the profile "
                f"{route.profile_id} has no context window to bound it by. Set one under Advanced.",
                code="unbounded_input",
            )
        input_tokens = min(known)
        self.wanted = self._wanted(input_tokens)
        self.level = route.rates.level(input_tokens)
        self.admit = Admit(
            caller=self.identity.caller,
            task_ref=self.payer.task_ref,
            agent_id=self.payer.agent_id,
            ceiling=self.payer.ceiling,
            profile_id=route.profile_id,
            limits=Amounts(route.max_cost_micros, route.max_input_tokens, route.max_output_tokens),
            ask=Ask(
                input_tokens=input_tokens,
                input_price=bounds.dearest_input_price(self.level, route, self.prompt.flags),
                output_price=self.level.output,
                choices=self.choices,
                wanted=self.wanted,
                fees=self.fees,
            ),
            process_id=PROCESS_ID,
            report=self.report(),
            may_tighten=may_tighten,
            is_last_try=self.is_last_try,
            loop=find_loop(self.prompt.parts, *route.loop_thresholds),
        )
        outcome: Admitted | Refused | Tight = await writer.submit(self.admit)
        return outcome

    def _wanted(self, input_tokens: int) -> int:
        longest, window = self.route.model_max_output_tokens, self.route.context_window
        if self.asked_output:
            return min(self.asked_output, longest or self.asked_output)
        # Some providers refuse a cap that does not fit in the window beside the prompt.
        return min(longest or DEFAULT_OUTPUT_TOKENS, max(window - input_tokens, FULL_ANSWER) if window else 1 << 62)

    def final_body(self, downstream: Downstream) -> bytes:
        """The body to send, with what was changed in it told to the client."""
        self.family.set_cap(self.body, self.route, self.cap)
        pinning.pin_price(self.body, bounds.provider_id(self.route), self.level)
        if self.cap != self.asked_output:
            downstream.headers[b"x-agentbill-output-cap"] = b"%d" % self.cap
        if self.body.dropped:
            downstream.headers[b"x-agentbill-dropped-tools"] = header_text(", ".join(self.dropped)[:2000])
        if self.is_substituted:
            downstream.headers[b"x-agentbill-model"] = header_text(self.route.model)
        text = encode(self.body.fields)
        # An answer can take minutes, and the conversation need not stay in memory for it.
        self.is_streamed, self.stores_answer = (
            bool(self.body.fields.get("stream")),
            self.family.stores_answers(self.body),
        )
        self.body.fields = {}
        return text


def _refusal(refused: Refused) -> Problem:
    facts = dict(refused.facts)
    message = facts.pop("message")
    if refused.is_busy:
        return LimitExceeded(f"Other calls hold what this one needs; try again. {message}", code="budget_busy", **facts)
    return OverBudget(message, **facts)
