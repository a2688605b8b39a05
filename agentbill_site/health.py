"""Health checks for load balancers. They need no key."""

from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from accounts.errors import Unavailable
from accounts.models import Account
from budgets.ledger.background import in_thread


async def alive(request: Request) -> JSONResponse:
    return JSONResponse({"status": "ok"})


async def database(request: Request) -> JSONResponse:
    try:
        await in_thread(Account.objects.exists)
    except Unavailable as problem:
        return JSONResponse({"status": "unavailable", **problem.body()}, problem.status)
    return JSONResponse({"status": "ok"})


routes = [Route("/health", alive), Route("/health/db", database)]
