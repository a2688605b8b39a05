"""The HTTP side: one loopback port per provider, since their paths overlap."""

import asyncio
import threading
from collections.abc import Coroutine
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Self

import msgspec
from aiohttp import web

from agentbill_site.simulator.dialects import DIALECTS, KEY, MODEL_CALLS, MODELS, Dialect, Json
from agentbill_site.simulator.replies import JSON, Providers, Reply, recut
from agentbill_site.simulator.rules import Behaviour, Call

HOST = "127.0.0.1"
MAX_REQUEST_BYTES = 64 * 2**20


class Simulator:
    """Serves from a thread of its own, between `start` and `stop` or inside a `with` block."""

    def __init__(self, *, port: int = 0, log_limit: int = 1000) -> None:
        self._first_port = port
        self._log_limit = log_limit
        self._providers = Providers(log_limit)
        self._origins: dict[str, str] = {}
        self._runners: list[web.AppRunner] = []
        self._released = asyncio.Event()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="simulator", daemon=True)

    def start(self) -> Self:
        self._thread.start()
        self._run(self._listen())
        return self

    def stop(self) -> None:
        self._run(self._close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    __enter__ = start

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def origin(self, provider: str) -> str:
        return self._origins[provider]

    def url(self, provider: str, api: str) -> str:
        return self._origins[provider] + DIALECTS[provider].paths[api]

    @property
    def provider_origins(self) -> dict[str, str]:
        return {provider: origin for provider, origin in self._origins.items() if provider != "custom"}

    @property
    def env(self) -> dict[str, str]:
        """The environment that points an AgentBill server here."""
        return {
            "AGENTBILL_PROVIDER_ORIGINS": ",".join(map("=".join, self.provider_origins.items())),
            "AGENTBILL_PRIVATE_UPSTREAMS": self._origins["custom"],
        }

    def always(self, **told: Any) -> None:
        """A standing rule. The arguments are fields of `rules.Condition` and `rules.Behaviour`."""
        self._providers.rules.add(told, None)

    def next(self, times: int = 1, **told: Any) -> None:
        """A rule for the next matching requests only. Such rules queue."""
        self._providers.rules.add(told, times)

    def set_models(self, provider: str, source: Path | list[Json]) -> None:
        self._providers.listings.replace(provider, source)

    def release(self) -> None:
        """Lets the requests that are stalled now go on."""
        self._loop.call_soon_threadsafe(self._release)

    def reset(self) -> None:
        """Forgets rules, lists, cache, log and bill."""
        self._providers = Providers(self._log_limit)
        self.release()

    @property
    def bill_micros(self) -> int:
        return self._providers.bill_micros

    @property
    def billed_calls(self) -> int:
        return self._providers.billed_calls

    @property
    def in_flight(self) -> int:
        return self._providers.in_flight

    @property
    def requests(self) -> list[Call]:
        return list(self._providers.log.copy())

    @property
    def model_calls(self) -> list[Call]:
        return [call for call in self.requests if call.api in MODEL_CALLS]

    def _run(self, work: Coroutine[None, None, None]) -> None:
        asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def _release(self) -> None:
        self._released.set()
        self._released = asyncio.Event()

    async def _listen(self) -> None:
        for offset, dialect in enumerate(DIALECTS.values()):
            app = web.Application(client_max_size=MAX_REQUEST_BYTES)
            app.router.add_route("*", "/_simulator/{command}", self._control)
            app.router.add_route("*", "/{path:.*}", partial(self._serve, dialect))
            runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
            await runner.setup()
            self._runners.append(runner)
            await web.TCPSite(runner, HOST, self._first_port and self._first_port + offset, backlog=2048).start()
            self._origins[dialect.id] = f"http://{HOST}:{runner.addresses[0][1]}"

    async def _close(self) -> None:
        await asyncio.gather(*(runner.cleanup() for runner in self._runners))
        abandoned = asyncio.all_tasks() - {asyncio.current_task()}
        for task in abandoned:
            task.cancel()
        await asyncio.gather(*abandoned, return_exceptions=True)

    async def _control(self, request: web.Request) -> web.Response:
        match request.method, request.match_info["command"]:
            case "POST", "rules":
                try:
                    told = msgspec.json.decode(await request.read(), type=Json)
                    times = msgspec.convert(told.pop("times", None), int | None)
                    self._providers.rules.add(told, times)
                except msgspec.DecodeError as error:
                    return web.json_response({"error": str(error)}, status=400)
            case "POST", "release":
                self.release()
            case "POST", "reset":
                self.reset()
            case "GET", "requests":
                return web.Response(body=msgspec.json.encode(self.requests), content_type=JSON)
            case other if other != ("GET", "bill"):
                raise web.HTTPNotFound
        bill = {"bill_micros": self.bill_micros, "billed_calls": self.billed_calls, "in_flight": self.in_flight}
        return web.json_response(bill)

    async def _serve(self, dialect: Dialect, request: web.Request) -> web.StreamResponse:
        providers = self._providers
        try:
            call = await _read_call(dialect, request)
        except ConnectionError:
            return web.Response(status=400)
        behaviour = providers.rules.behaviour_for(call)
        reply = providers.reply(call, behaviour, request.query)
        call.status = reply.status
        providers.log.append(call)
        headers = {"content-type": reply.content_type, **reply.headers}
        response = web.StreamResponse(status=reply.status, headers=headers)
        response.headers.update(behaviour.headers)
        providers.in_flight += 1
        try:
            await self._send(request, response, reply, behaviour)
        except ConnectionError:
            call.client_left = True
        finally:
            providers.in_flight -= 1
        return response

    async def _send(self, request: web.Request, response: web.StreamResponse, reply: Reply, told: Behaviour) -> None:
        if told.stall:
            await self._released.wait()
        if told.delay:
            await asyncio.sleep(told.delay)
        chunks = list(recut(reply.chunks, told.chunk_sizes)) if told.chunk_sizes else reply.chunks
        await response.prepare(request)
        for sent, chunk in enumerate(chunks[: told.cut_after]):
            if sent == told.stall_after:
                await self._released.wait()
            if told.chunk_delay or told.chunk_sizes:
                await asyncio.sleep(told.chunk_delay)
            await response.write(chunk)
        if told.cut_after is None:
            await response.write_eof()
        elif request.transport:
            request.transport.close()


async def _read_call(dialect: Dialect, request: web.Request) -> Call:
    api = next((api for api, path in dialect.paths.items() if path == request.path), "")
    if request.method != ("GET" if api in (MODELS, KEY) else "POST"):
        api = ""
    headers = {name.lower(): value for name, value in request.headers.items()}
    scheme, _, token = headers.get("authorization", "").partition(" ")
    key = (headers.get("x-api-key") if dialect.takes_x_api_key else "") or (token if scheme == "Bearer" else "")
    body, parsed = await request.read(), {}
    with suppress(msgspec.DecodeError, RecursionError, UnicodeDecodeError):
        parsed = msgspec.json.decode(body, type=Json)
    return Call(dialect.id, api, request.method, request.path_qs, headers, key, body, parsed)
