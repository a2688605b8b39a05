"""Lets an API key in, and only then loads the MCP package, which would add 40 MB to every process."""

import asyncio
from importlib import import_module
from typing import Any

from django.conf import settings
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from accounts.errors import Forbidden, Problem
from budgets.callers import Identity
from budgets.ceiling_api.endpoint import Request, problem_reply, read_ledger


async def admit(identity: Identity) -> None:
    if identity.lease:
        raise Forbidden("A lease reaches only its own run. MCP takes an API key.")
    await read_ledger(identity, lambda account_id: None)


class McpEndpoint:
    server: Any = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            # The protocol asks for this, against DNS rebinding.
            if request.header(b"origin") not in ("", settings.PUBLIC_URL):
                raise Forbidden(f"Origin must be {settings.PUBLIC_URL}", code="forbidden_origin")
            await request.as_caller(admit)
        except Problem as problem:
            challenge = ((b"www-authenticate", b"Bearer"),) if problem.status == 401 else ()
            await problem_reply(problem)._replace(headers=challenge).send_to(send)
            return
        # On a thread, so that calls in flight go on meanwhile.
        self.server = self.server or await asyncio.to_thread(import_module, "agentbill_site.mcp.server")
        await self.server.answer(scope, receive, send)


routes = [Route("/mcp", McpEndpoint(), methods=["POST"])]
