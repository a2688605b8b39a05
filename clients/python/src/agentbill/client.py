"""The two clients. They offer the same operations, and differ only in whether those are awaited."""

import asyncio
import functools
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, Unpack

from agentbill import operations
from agentbill.exchange import Steps
from agentbill.holds import Cost, F, Hold, gated
from agentbill.outbox import Outbox
from agentbill.settings import Settings, checked_key, checked_url
from agentbill.transport import Transport

P = ParamSpec("P")
T = TypeVar("T")


class BaseClient:
    def __init__(
        self,
        api_key: str | None = None,
        *,
        base_url: str | None = None,
        ceiling: int | None = None,
        timeout: float = 10,
        retries: int = 3,
        allow_http: bool = False,
    ) -> None:
        """The key, which may be a lease, and the address default to AGENTBILL_API_KEY and AGENTBILL_BASE_URL.

        `ceiling` refuses any one call whose `estimated_units` is above it. `timeout` is in seconds, for each try.
        """
        self.settings = Settings(checked_key(api_key), checked_url(base_url, allow_http), ceiling, timeout, retries)
        self._transport = Transport(self.settings)
        self._outbox = Outbox(self._transport)

    def hold(self, **estimate: Unpack[operations.Estimate]) -> Hold:
        """A preflight on entering the block and a record on leaving it."""
        return Hold(self._transport, self._outbox, estimate)

    def gate(self, *, cost: Cost | None = None, **estimate: Unpack[operations.Estimate]) -> Callable[[F], F]:
        """Puts each call of a plain or async function in a hold. `cost` reads the real cost from its result."""
        return lambda function: gated(function, lambda: self.hold(**estimate), cost)

    def _close(self) -> None:
        self._outbox.flush()
        self._transport.close()


def _blocking(operation: Callable[Concatenate[Settings, P], Steps[T]]) -> Callable[Concatenate[BaseClient, P], T]:
    @functools.wraps(operation)
    def method(self: BaseClient, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._transport.run(operation(self.settings, *args, **kwargs))

    return method


def _awaited(
    operation: Callable[Concatenate[Settings, P], Steps[T]],
) -> Callable[Concatenate[BaseClient, P], Coroutine[Any, Any, T]]:
    @functools.wraps(operation)
    async def method(self: BaseClient, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._transport.run_async(operation(self.settings, *args, **kwargs))

    return method


class AgentBillClient(BaseClient):
    """Make one and share it: it is safe across threads and forks."""

    preflight = _blocking(operations.preflight)
    record = _blocking(operations.record)
    get_task = _blocking(operations.get_task)
    spawn = _blocking(operations.spawn)
    current_run = _blocking(operations.current_run)
    close_run = _blocking(operations.close_run)
    request_more = _blocking(operations.request_more)
    wait_for_answer = _blocking(operations.wait_for_answer)

    def close(self) -> None:
        """Sends any delayed records and closes the connections. It ends no run."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class AsyncAgentBillClient(BaseClient):
    """The same for asyncio."""

    preflight = _awaited(operations.preflight)
    record = _awaited(operations.record)
    get_task = _awaited(operations.get_task)
    spawn = _awaited(operations.spawn)
    current_run = _awaited(operations.current_run)
    close_run = _awaited(operations.close_run)
    request_more = _awaited(operations.request_more)
    wait_for_answer = _awaited(operations.wait_for_answer)

    async def aclose(self) -> None:
        """Sends any delayed records and closes the connections. It ends no run."""
        await asyncio.to_thread(self._close)
        await self._transport.close_async()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()
