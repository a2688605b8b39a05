"""One hold, from its preflight to its record, around a block or a function."""

import functools
import inspect
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, Self, TypeVar, cast

from agentbill import operations
from agentbill.answers import Approval, Recorded
from agentbill.errors import AgentBillError, RefusedError, UnavailableError
from agentbill.exchange import Steps, encode
from agentbill.outbox import Outbox, logger
from agentbill.transport import Transport

F = TypeVar("F", bound=Callable[..., Any])
# From a function's result to the units that it used, or to the arguments of `Hold.charge`.
MAX_DOLLARS = 1_000_000

Cost = Callable[[Any], int | dict[str, Any]]

MAX_UNITS = 2**31 - 1


class Hold:
    """Works with `with` and `async with`. Leaving charges the estimate, or releases it after an exception."""

    approval: Approval

    def __init__(self, transport: Transport, outbox: Outbox, estimate: operations.Estimate) -> None:
        self._transport, self._outbox, self._estimate = transport, outbox, estimate
        self._key = ""
        self._usage: dict[str, Any] | None = None
        self.recorded: Recorded | None = None

    def charge(
        self, units: int | None = None, *, cost_usd: float | None = None, metadata: dict[str, Any] | None = None
    ) -> None:
        """States the real cost, which is then charged even if the block goes on to raise.

        A dollar run takes `cost_usd`, or prices the model and tokens in `metadata`. With nothing, the estimate counts.
        """
        # The money is spent, so a figure that cannot be used must not turn into a release.
        self._usage = {"usage_missing": True}
        if units is not None and self.approval.task_unit == "usd":
            raise ValueError("A dollar run takes no units: give cost_usd, or metadata with the model and its tokens.")
        if cost_usd is not None and not (self.approval.task_unit == "usd" and 0 <= cost_usd <= MAX_DOLLARS):
            raise ValueError(f"cost_usd is for a dollar run, and from 0 to {MAX_DOLLARS}, not {cost_usd!r}.")
        if units is not None and not (type(units) is int and 0 <= units <= MAX_UNITS):
            raise ValueError(f"units must be a whole number from 0 to {MAX_UNITS}, not {units!r}.")
        metadata = dict(metadata or {})
        encode(metadata)
        self._usage = {"metadata": metadata, "cost_usd": cost_usd and float(cost_usd)} | (
            {} if units is None else {"units": units}
        )

    def __enter__(self) -> Self:
        with self._asking():
            self.approval = self._transport.run(self._preflight())
        return self

    async def __aenter__(self) -> Self:
        with self._asking():
            self.approval = await self._transport.run_async(self._preflight())
        return self

    def __exit__(self, raised: type[BaseException] | None, *details: object) -> None:
        with self._settling(raised) as record:
            self.recorded = self._transport.run(record)

    async def __aexit__(self, raised: type[BaseException] | None, *details: object) -> None:
        with self._settling(raised) as record:
            self.recorded = await self._transport.run_async(record)

    def _preflight(self) -> Steps[Approval]:
        return operations.preflight(self._transport.settings, idempotency_key=self._key, **self._estimate)

    def _record(self, success: bool) -> Steps[Recorded]:
        held = 0 if self.approval.task_unit == "usd" else self.approval.estimated_units or 1
        return operations.record(
            self._transport.settings,
            agent_id=self._estimate["agent_id"],
            customer_id=self._estimate.get("customer_id"),
            task_ref=self.approval.task_ref,
            reservation_id=self.approval.reservation_id,
            # One key for each hold, and none shared between two.
            idempotency_key=self.approval.reservation_id,
            success=success,
            **{"units": held} | (self._usage or {}),
        )

    def _abandon(self) -> Steps[None]:
        """Asks again under the same key, to learn of any hold that the first request took, and releases it."""
        with suppress(RefusedError):
            self.approval = yield from self._preflight()
            yield from self._record(success=False)

    @contextmanager
    def _asking(self) -> Iterator[None]:
        if self._key:
            raise RuntimeError("A hold covers one call. Make a new one with client.hold().")
        self._key = operations.new_key()
        try:
            yield
        except BaseException as error:
            if not isinstance(error, Exception):
                self._outbox.add(self._abandon)
            raise

    @contextmanager
    def _settling(self, raised: type[BaseException] | None) -> Iterator[Steps[Recorded]]:
        """The block's own result or exception always comes through. Trouble with the record is logged."""
        record = functools.partial(self._record, success=raised is None or self._usage is not None)
        try:
            yield record()
        except UnavailableError as error:
            logger.warning("The record of hold %s is delayed and will be sent again. %s", self._name, error)
            self._outbox.add(record)
        except AgentBillError as error:
            logger.error("AgentBill answered the record of hold %s with an error: %s", self._name, error)
        except BaseException as error:
            if not isinstance(error, Exception):
                self._outbox.add(record)
            raise

    @property
    def _name(self) -> str:
        return self.approval.reservation_id


def gated(function: F, new_hold: Callable[[], Hold], cost: Cost | None) -> F:
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError("gate cannot tell when a generator has finished spending. Use client.hold() inside it.")

    def charged(hold: Hold, result: Any) -> Any:
        if cost:
            try:
                usage = cost(result)
                if usage is None:
                    raise ValueError("cost returned None.")
                hold.charge(**usage) if isinstance(usage, dict) else hold.charge(usage)
            except Exception:
                logger.exception("The real cost of a gated call could not be read, so its estimate is charged.")
        return result

    async def finish(hold: Hold, pending: Callable[[], Awaitable[Any]]) -> Any:
        try:
            result = charged(hold, await pending())
        except BaseException as error:
            await hold.__aexit__(type(error))
            raise
        await hold.__aexit__(None)
        return result

    async def call_async(*args: Any, **kwargs: Any) -> Any:
        return await finish(await new_hold().__aenter__(), lambda: function(*args, **kwargs))

    def call(*args: Any, **kwargs: Any) -> Any:
        with ExitStack() as stack:
            hold = stack.enter_context(new_hold())
            result = function(*args, **kwargs)
            if not inspect.iscoroutine(result):
                return charged(hold, result)
            # An async function behind a plain decorator: it has not spent anything yet.
            stack.pop_all()
            return finish(hold, lambda: result)

    return cast(F, functools.wraps(function)(call_async if inspect.iscoroutinefunction(function) else call))
