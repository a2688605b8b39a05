from typing import Any

from starlette.routing import Route

from accounts.errors import Forbidden
from budgets import selectors
from budgets.callers import RECOGNISERS, Identity
from budgets.ceiling_api.endpoint import Endpoint, Request, read_ledger
from budgets.ceiling_api.shapes import path_ref
from budgets.ceiling_api.tasks import task_object
from budgets.ledger.background import in_thread
from budgets.ledger.writer import writer
from budgets.rules.spawning import Close
from catalog.providers import CHAT, DOWNSTREAM_PATHS, MESSAGES
from gateway import leases
from gateway.admission import Confirm
from gateway.families import FAMILIES
from gateway.free_routes import CountTokens, ListModels
from gateway.relay import Relay
from gateway.snapshots import snapshot_for

RECOGNISERS[leases.PREFIX] = leases.recognise


async def spawn(request: Request, identity: Identity) -> dict[str, Any]:
    body = await request.body(leases.SpawnBody)
    route = (await snapshot_for(identity.caller)).routes.get(body.profile_id)
    return await in_thread(leases.spawn, identity, body, route)


async def current(request: Request, identity: Identity) -> dict[str, Any]:
    if not (lease := identity.lease):
        raise Forbidden("This route takes a lease. An API key reads a run at /tasks/<task_ref>.")
    await writer.submit(Confirm(caller=identity.caller))
    return await read_ledger(
        identity,
        lambda account_id: task_object(selectors.run_get(account_id, lease.run.task_ref)) | leases.describe(lease),
    )


async def close(request: Request, identity: Identity) -> dict[str, Any]:
    task_ref = path_ref(request.scope)
    await writer.submit(Close(caller=identity.caller, task_ref=task_ref))
    return await read_ledger(identity, lambda account_id: task_object(selectors.run_get(account_id, task_ref)))


routes = [
    *(Route(DOWNSTREAM_PATHS[mode], Relay(family), methods=["POST"]) for mode, family in FAMILIES.items()),
    Route("/v1/messages/count_tokens", CountTokens(FAMILIES[MESSAGES]), methods=["POST"]),
    Route("/v1/models", ListModels(FAMILIES[CHAT]), methods=["GET"]),
    Route("/runs", Endpoint(spawn, for_leases=True), methods=["POST"]),
    Route("/runs/current", Endpoint(current, for_leases=True), methods=["GET"]),
    Route("/runs/{ref:path}/close", Endpoint(close, for_leases=True), methods=["POST"]),
]
