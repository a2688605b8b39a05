"""One model call from end to end, for every API family: hold, send, pass the answer on, settle."""

import asyncio
import logging
import time
from contextlib import suppress

from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from accounts.errors import Problem, Unavailable
from budgets.callers import Identity
from budgets.ceiling_api.endpoint import Request
from budgets.ledger import background
from gateway import body as bodies
from gateway import flights, reading, upstream
from gateway.admission import Admitted
from gateway.choosing import choose_route
from gateway.connections import Broken, Connection, NotSent
from gateway.downstream import Downstream, Headers
from gateway.families.base import Family
from gateway.holding import ModelCall
from gateway.redaction import StreamRedactor, redact_error
from gateway.settling import refused_unbilled, settle, settlement
from models_app.alerts import credential_rejected

logger = logging.getLogger(__name__)

PASSED_HEADERS = {b"content-type", b"retry-after", b"retry-after-ms", b"x-should-retry", b"request-id", b"x-request-id"}


class BadGateway(Problem):
    status = 502
    code = "upstream_failed"


class Internal(Problem):
    status = 500
    code = "internal_error"


class GatewayEndpoint:
    """An ASGI app whose errors have the shape of one API family."""

    def __init__(self, family: Family) -> None:
        self.family = family

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        downstream = Downstream(self.family, receive, send)
        try:
            await self.serve(Request(scope, receive), downstream)
        except ClientDisconnect:
            return
        except Problem as problem:
            await downstream.fail(problem)
        except Exception:
            logger.exception("A model call failed.")
            await downstream.fail(Internal("Something went wrong on the server."))
        finally:
            downstream.stop_watching()

    async def serve(self, request: Request, downstream: Downstream) -> None:
        raise NotImplementedError

    async def prepared(self, request: Request, identity: Identity) -> ModelCall:
        text = await request.read(bodies.MAX_BYTES)
        if text is None:
            raise bodies.too_large()
        try:
            body = bodies.Body(text)
            route = await choose_route(identity, self.family.mode, str(body.fields.get("model") or ""))
            return ModelCall(self.family, request, identity, route, body)
        except bodies.UNREADABLE as error:
            raise bodies.unreadable(error) from None


class Relay(GatewayEndpoint):
    async def serve(self, request: Request, downstream: Downstream) -> None:
        arrived_at = time.monotonic()

        async def hold(identity: Identity) -> tuple[ModelCall, Admitted]:
            call = await self.prepared(request, identity)
            return call, await call.hold(downstream, arrived_at)

        call, admitted = await request.as_caller(hold)
        request.forget_body()
        await Exchange(call, admitted, downstream).run()


def passed_headers(response: Connection) -> Headers:
    return [header for header in response.headers.items() if header[0] in PASSED_HEADERS]


async def _report_rejected_key(credential_id: str, key_version: int) -> None:
    with suppress(Unavailable):
        await background.in_thread(credential_rejected, credential_id, key_version)


class Exchange:
    """A call whose hold is committed. However it ends, it is settled once, before the client sees the end."""

    def __init__(self, call: ModelCall, admitted: Admitted, downstream: Downstream) -> None:
        self.call, self.call_id, self.downstream = call, admitted.call_id, downstream
        self.flight = flights.Flight(call.identity, admitted.run_id, downstream, asyncio.timeout(None))
        self.meter = call.family.meter()
        self.status = 0
        self.headers: Headers = []
        self.was_unbilled = True
        self.is_settled = False

    async def run(self) -> None:
        flights.unsettled.add(self.call_id)
        flights.in_flight.add(self.flight)
        try:
            async with self.flight.deadline:
                last_bytes = await self._exchange()
        except NotSent as error:
            raise BadGateway(f"The provider could not be reached, and nothing was charged. {error}") from None
        except (Broken, TimeoutError):
            raise self.flight.cut_by or BadGateway("The provider's answer broke off, or took too long.") from None
        finally:
            flights.in_flight.discard(self.flight)
            await self._settle()
        await self.downstream.answer(self.status, self.headers, last_bytes)

    async def _exchange(self) -> bytes:
        """Passes on all of the answer but its end, and gives that."""
        route = self.call.route
        with await upstream.post(route.upstream_url, self.call.headers, self._body(), self._sending) as response:
            self.status, self.headers = response.status, passed_headers(response)
            self.was_unbilled = refused_unbilled(self.status)
            if 300 <= self.status < 400:
                raise BadGateway(f"The provider answered with a redirect ({self.status}), which is never followed.")
            if self.status == 401 and route.credential_id:
                background.start(_report_rejected_key(route.credential_id, route.key_version))
            if self.status >= 400:
                return redact_error(await upstream.read_whole(response), route.key)
            if b"json" not in response.headers.get(b"content-type", b"") and self.call.is_streamed:
                return await self._stream(response)
            whole = await upstream.read_whole(response)
            reading.read_whole(self.meter, whole)
            return StreamRedactor(route.key).feed(whole, is_last=True)

    def _body(self) -> bytes:
        try:
            return self.call.final_body(self.downstream)
        except bodies.UNREADABLE as error:
            raise bodies.unreadable(error) from None

    def _sending(self) -> None:
        self.was_unbilled = False

    async def _stream(self, response: Connection) -> bytes:
        upstream.require_plain(response)
        reader, redactor = reading.StreamReader(self.meter), StreamRedactor(self.call.route.key)
        downstream = self.downstream
        await downstream.start(self.status, [*self.headers, (b"x-accel-buffering", b"no")])
        while True:
            chunk, is_last = await response.read()
            reader.feed(chunk, is_last=is_last)
            chunk = redactor.feed(chunk, is_last=is_last)
            if is_last:
                return chunk
            if self.meter.is_done:
                # Clients stop reading at the last event, and their next call should find this one settled.
                await self._settle()
            # This waits for a slow client, and meanwhile nothing more is read from its provider.
            await downstream.write(chunk, is_last=False)

    async def _settle(self) -> None:
        if self.is_settled:
            return
        self.is_settled = True
        operation = settlement(
            self.call,
            self.call_id,
            self.meter,
            was_unbilled=self.was_unbilled,
            status=self.status,
            failed=self.meter.has_failed,
            client_left=self.flight.is_abandoned and not self.flight.cut_by,
            cut_off=self.flight.cut_by is not None,
            latency_ms=round((time.monotonic() - self.flight.started_at) * 1000) or 1,
        )
        remaining = await settle(operation)
        if remaining is not None:
            self.downstream.headers[b"x-agentbill-remaining-micros"] = b"%d" % remaining
