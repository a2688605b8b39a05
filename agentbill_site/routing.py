"""The agents' routes on Starlette, and everything else on Django behind them."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.requests import ClientDisconnect
from starlette.routing import Router
from starlette.types import Receive, Scope, Send

from agentbill_site import health
from agentbill_site.django_bridge import django_app
from agentbill_site.mcp.endpoint import routes as mcp_routes
from budgets.ceiling_api.routes import routes as ceiling_routes
from budgets.ledger import background
from gateway import upkeep
from gateway.routes import routes as gateway_routes

# At shutdown, after the last request, for settlements that are still on their way to the database.
FINISH_SECONDS = 10


@asynccontextmanager
async def lifespan(app: object) -> AsyncIterator[None]:
    async with upkeep.running():
        yield
    await background.finish(FINISH_SECONDS)


ROUTES = [*gateway_routes, *ceiling_routes, *mcp_routes, *health.routes]
router = Router(ROUTES, redirect_slashes=False, default=django_app, lifespan=lifespan)
# Most calls are for a path without parameters, which needs no pattern tried.
FIXED = {(method, route.path): route.app for route in ROUTES if "{" not in route.path for method in route.methods or ()}


async def application(scope: Scope, receive: Receive, send: Send) -> None:
    # Clients join paths onto their base URL as it is, so one that ends in a slash gives "//preflight".
    if scope.get("path", "").startswith("//"):
        scope["path"] = scope["path"][1:]
    try:
        await FIXED.get((scope.get("method", ""), scope.get("path", "")), router)(scope, receive, send)
    except ClientDisconnect:
        return
