"""One ASGI app: the agents' routes on Starlette, and everything else on Django behind them."""

from contextlib import suppress

from starlette.requests import ClientDisconnect
from starlette.routing import Router
from starlette.types import Receive, Scope, Send

from agentbill_site.django_bridge import django_app  # Sets Django up, so it comes before any models.
from agentbill_site.processes import end_with_serve

end_with_serve()
router = Router([], redirect_slashes=False, default=django_app)


async def application(scope: Scope, receive: Receive, send: Send) -> None:
    # Clients join paths onto their base URL as it is, so one that ends in a slash gives "//preflight".
    if scope.get("path", "").startswith("//"):
        scope["path"] = scope["path"][1:]
    with suppress(ClientDisconnect):
        await router(scope, receive, send)
