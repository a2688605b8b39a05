"""Health checks for load balancers. They need no key."""

import time
from functools import lru_cache

from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from accounts.errors import Unavailable
from accounts.keyring import keyring_problem
from accounts.models import Account
from budgets.ledger.background import in_thread

KEYRING_RECHECK_SECONDS = 5


@lru_cache(maxsize=1)
def _keyring_problem(interval: int) -> str | None:
    """It opens every stored secret, so one answer serves a whole interval."""
    return keyring_problem()


async def alive(request: Request) -> JSONResponse:
    return JSONResponse({"status": "ok"})


async def database(request: Request) -> JSONResponse:
    try:
        await in_thread(Account.objects.exists)
        locked = await in_thread(_keyring_problem, int(time.monotonic() // KEYRING_RECHECK_SECONDS))
    except Unavailable as problem:
        return JSONResponse({"status": "unavailable", **problem.body()}, problem.status)
    if locked:
        # Still 200: ceilings hold without the keyring, and the dashboard must stay in reach to recover.
        return JSONResponse({"status": "degraded", "error": "cannot_decrypt", "message": locked})
    return JSONResponse({"status": "ok"})


routes = [Route("/health", alive), Route("/health/db", database)]
