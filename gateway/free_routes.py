"""The two routes of the model APIs that cost nothing."""

import asyncio
from typing import Any

from budgets.callers import Identity
from budgets.ceiling_api.endpoint import Request
from budgets.ledger.writer import writer
from gateway import upstream
from gateway.admission import Confirm
from gateway.body import encode
from gateway.choosing import routes_for
from gateway.connections import Broken, NotSent
from gateway.downstream import Downstream
from gateway.holding import COUNT_SECONDS, ModelCall
from gateway.redaction import redact_error
from gateway.relay import BadGateway, GatewayEndpoint, passed_headers


class CountTokens(GatewayEndpoint):
    async def serve(self, request: Request, downstream: Downstream) -> None:
        async def confirmed(identity: Identity) -> ModelCall:
            call = await self.prepared(request, identity)
            await writer.submit(Confirm(caller=identity.caller))
            return call

        call = await request.as_caller(confirmed)
        url = call.route.upstream_url + self.family.count_path
        # Without a cap, no server can take it for a call to answer.
        body = encode({name: value for name, value in call.body.fields.items() if name not in self.family.cap_fields})
        try:
            async with asyncio.timeout(3 * COUNT_SECONDS):
                with await upstream.post(url, call.headers, body) as response:
                    status, headers = response.status, passed_headers(response)
                    answer = redact_error(await upstream.read_whole(response), call.route.key)
        except (NotSent, Broken, TimeoutError):
            raise BadGateway("The provider did not answer.") from None
        await downstream.answer(502 if 300 <= status < 400 else status, headers, answer)


class ListModels(GatewayEndpoint):
    """The token's profiles, in a shape that both OpenAI's and Anthropic's clients read."""

    async def serve(self, request: Request, downstream: Downstream) -> None:
        async def listed(identity: Identity) -> list[dict[str, Any]]:
            routes = await routes_for(identity)
            await writer.submit(Confirm(caller=identity.caller))
            return [
                {
                    **{"id": route.profile_id, "object": "model", "created": 0, "owned_by": "agentbill"},
                    **{"type": "model", "display_name": route.display_name, "created_at": "1970-01-01T00:00:00Z"},
                    **{"model": route.model, "api_mode": route.api_mode},
                }
                for route in sorted(routes, key=lambda route: route.profile_id)
                if route.usable
            ]

        models = await request.as_caller(listed)
        ends = {"first_id": models[0]["id"] if models else None, "last_id": models[-1]["id"] if models else None}
        answer = encode({"object": "list", "data": models, "has_more": False, **ends})
        await downstream.answer(200, [(b"content-type", b"application/json")], answer)
