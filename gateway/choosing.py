"""Which profile serves a call, and which run pays for it."""

import re
from functools import lru_cache
from typing import NamedTuple

from django.conf import settings

from accounts.clock import now_ms
from accounts.errors import Forbidden, InvalidInput, InvalidRequest, NotFound
from accounts.ids import ID_PATTERN, ID_RULE, MAX_ID_LENGTH
from accounts.money import parse_dollars
from budgets.callers import Identity
from budgets.ceiling_api.endpoint import Request
from budgets.rules.scopes import periods
from catalog.providers import API_MODES, DOWNSTREAM_PATHS
from gateway.snapshots import pinned_route, snapshot_for
from models_app.operations import SHELL
from models_app.routes import Route

# Ours, then each agent's own for its session.
RUN_HEADERS = (b"x-agentbill-task", b"x-claude-code-session-id", b"session-id", b"x-session-id")
AGENTS_BY_USER_AGENT = {"claude-cli": "claude-code", "codex": "codex", "opencode": "opencode"}
VALID_ID = re.compile(ID_PATTERN)


class Payer(NamedTuple):
    task_ref: str
    agent_id: str
    # For a run that does not exist yet.
    ceiling: int


def permissions_of(route: Route) -> frozenset[str]:
    return route.operations | {SHELL} if route.allow_shell else route.operations


async def routes_for(identity: Identity) -> list[Route]:
    """Every route that the token can reach. A disabled profile is not one, except for a lease that pins it."""
    snapshot = await snapshot_for(identity.caller)
    if lease := identity.lease:
        route = await pinned_route(snapshot, lease.account_id, lease.profile_id, lease.revision_id)
        if route is None:
            raise Forbidden(f"The profile {lease.profile_id}, which this lease is for, has been deleted.")
        return [route]
    return [to for to in snapshot.routes.values() if not (to.unusable and to.unusable.reason == "profile_disabled")]


async def choose_route(identity: Identity, mode: str, model: str) -> Route:
    routes = await routes_for(identity)
    default = identity.key.default_profile_id
    in_family = [route for route in routes if route.api_mode == mode]
    route = routes[0] if identity.lease else _named(in_family, model, default) or _named(routes, model, default)
    if route is None:
        choices = ", ".join(sorted(route.profile_id for route in in_family)[:20]) or "none"
        raise NotFound(
            f"No active profile is for the model {model[:100]!r}, so it has no price. Profiles for {API_MODES[mode]}: "
            f"{choices}. Add one with its prices at {settings.PUBLIC_URL}/dashboard/models",
            code="model_not_found",
            field="model",
        )
    if route.api_mode != mode:
        message = f"The profile {route.profile_id} speaks {API_MODES[route.api_mode]}. Send its calls to"
        raise InvalidInput(f"{message} POST {DOWNSTREAM_PATHS[route.api_mode]}.", code="wrong_api", field="model")
    return usable(route)


def usable(route: Route) -> Route:
    if route.unusable:
        raise Forbidden(route.unusable.message, code=route.unusable.reason)
    return route


def _named(routes: list[Route], model: str, default: str) -> Route | None:
    by_id = {route.profile_id: route for route in routes}
    if model in by_id:
        return by_id[model]
    same_model = [route for route in routes if route.model == model]
    if len(same_model) > 1 and all(route.profile_id != default for route in same_model):
        names = ", ".join(sorted(route.profile_id for route in same_model))
        raise InvalidInput(f"model: several profiles are for {model}. Name one of them: {names}.", field="model")
    return same_model[0] if len(same_model) == 1 else by_id.get(default)


def choose_payer(request: Request, identity: Identity) -> Payer:
    key, lease = identity.key, identity.lease
    agent_id = _id_header(request, b"x-agentbill-agent")
    if lease:
        return Payer(lease.run.task_ref, agent_id or lease.run.agent_id, 0)
    task_ref = ""
    for name in RUN_HEADERS:
        if task_ref := _id_header(request, name):
            break
    agent_id = agent_id or _known_agent(request.headers.get(b"user-agent", b"")[:20]) or key.label
    ceiling = _ceiling(request, key.default_run_ceiling_micros)
    return Payer(task_ref or f"{key.pk}-{periods(now_ms())[0][1]}", agent_id, ceiling)


@lru_cache(maxsize=256)
def _known_agent(user_agent: bytes) -> str:
    return next((agent for start, agent in AGENTS_BY_USER_AGENT.items() if user_agent.startswith(start.encode())), "")


def _id_header(request: Request, name: bytes) -> str:
    if name not in request.headers:
        return ""
    value = request.header(name)
    if len(value) > MAX_ID_LENGTH or not VALID_ID.match(value):
        raise InvalidRequest(f"{name.decode()}: must be {ID_RULE}.")
    return value


def _ceiling(request: Request, default: int) -> int:
    if b"x-agentbill-ceiling-usd" not in request.headers:
        return default
    try:
        return min(parse_dollars(request.header(b"x-agentbill-ceiling-usd")), default)
    except ValueError as error:
        raise InvalidRequest(f"x-agentbill-ceiling-usd: {error}") from None
