"""Carries out an operation's steps, blocking or async."""

import asyncio
import os
import time
from typing import TypeVar

from agentbill.connections import AsyncPool, Pool, route_to
from agentbill.exchange import Reply, Request, Steps
from agentbill.settings import Settings

T = TypeVar("T")


class Transport:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._route = route_to(settings)
        # A connection serves one process and one event loop. Shared with a fork, it could deliver another's approval.
        self._pools: dict[int, Pool] = {}
        self._async_pools: dict[asyncio.AbstractEventLoop, AsyncPool] = {}

    def run(self, steps: Steps[T]) -> T:
        outcome: Reply | Exception | None = None
        while True:
            try:
                step = steps.send(outcome)
            except StopIteration as finished:
                result: T = finished.value
                return result
            if isinstance(step, Request):
                outcome = self._pool().send(step)
            else:
                time.sleep(step)

    async def run_async(self, steps: Steps[T]) -> T:
        outcome: Reply | Exception | None = None
        while True:
            try:
                step = steps.send(outcome)
            except StopIteration as finished:
                result: T = finished.value
                return result
            if isinstance(step, Request):
                outcome = await self._async_pool().send(step)
            else:
                await asyncio.sleep(step)

    def close(self) -> None:
        if pool := self._pools.pop(os.getpid(), None):
            pool.close()

    async def close_async(self) -> None:
        if pool := self._async_pools.pop(asyncio.get_running_loop(), None):
            await pool.close()

    def _pool(self) -> Pool:
        process = os.getpid()
        return self._pools.get(process) or self._pools.setdefault(process, Pool(self._route))

    def _async_pool(self) -> AsyncPool:
        loop = asyncio.get_running_loop()
        if loop not in self._async_pools:
            for ended in [known for known in list(self._async_pools) if known.is_closed()]:
                self._async_pools.pop(ended, None)
            self._async_pools[loop] = AsyncPool(self._route)
        return self._async_pools[loop]
