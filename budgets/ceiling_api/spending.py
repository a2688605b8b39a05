"""The routes that change the ledger."""

from typing import Any

from django.conf import settings

from accounts.errors import Unavailable, Unprocessable
from budgets import selectors, services
from budgets.callers import Identity
from budgets.ceiling_api import shapes
from budgets.ceiling_api.endpoint import Reply, Request
from budgets.ceiling_api.metadata import label, read_report
from budgets.ceiling_api.tasks import task_object
from budgets.ledger.background import in_thread, retry_later
from budgets.ledger.writer import writer
from budgets.pricing import priced
from budgets.rules.customers import Checkpoint, CustomerState, SeeCustomer
from budgets.rules.preflight import Preflight
from budgets.rules.records import Record
from budgets.rules.runs import SetCeiling
from budgets.rules.steps import Step


def key_actor(identity: Identity) -> str:
    return f"{'lease of ' if identity.lease else ''}API key {identity.key}"


async def preflight(request: Request, identity: Identity) -> Any:
    body = await request.body(shapes.PreflightBody)
    ceiling, unit = shapes.ceiling_and_unit(
        ("task_ceiling", body.task_ceiling), ("task_ceiling_usd", body.task_ceiling_usd), body.unit
    )
    if not body.task_ref and not identity.lease:
        for field in ("task_ceiling", "task_ceiling_usd", "unit", "estimated_usd"):
            if getattr(body, field):
                raise Unprocessable(f"{field}: applies to a run, so it needs task_ref.")
    return await writer.submit(
        Preflight(
            caller=identity.caller,
            agent_id=body.agent_id,
            customer_id=body.customer_id,
            task_ref=body.task_ref,
            task_ceiling=ceiling,
            unit=unit,
            estimated_units=body.estimated_units or None,
            estimated_micros=shapes.micros("estimated_usd", body.estimated_usd) if body.estimated_usd else None,
            call_ceiling=body.ceiling or None,
            idempotency_key=body.idempotency_key or None,
            ttl_ms=settings.RESERVATION_TTL_SECONDS * 1000,
        )
    )


async def record(request: Request, identity: Identity) -> Reply:
    body = await request.body(shapes.EventBody)
    report, requested_model = read_report(body.metadata, body.usage_missing), label(body.metadata, "requested_model")

    async def write(identity: Identity) -> Any:
        return await writer.submit(
            Record(
                caller=identity.caller,
                agent_id=body.event_type,
                customer_id=body.customer_id,
                task_ref=body.task_ref,
                idempotency_key=body.idempotency_key,
                units=body.units,
                stated_micros=shapes.spent_micros(body.cost_usd),
                success=body.success,
                reservation_id=body.reservation_id,
                report=await priced(report, identity.caller, requested_model=requested_model),
            )
        )

    try:
        answer = await write(identity)
    except Unavailable:
        # The SDKs never retry, and the money is spent. The record's key makes our own retry harmless.
        retry_later(lambda: request.as_caller(write))
        raise Unavailable("The database is unavailable. The server will keep trying to store this record.") from None
    return Reply(answer, 402 if "error" in answer else 200)


async def set_ceiling(request: Request, identity: Identity) -> dict[str, Any]:
    task_ref = shapes.path_ref(request.scope)
    body = await request.body(shapes.CeilingBody)
    ceiling, unit = shapes.ceiling_and_unit(
        ("ceiling_units", body.ceiling_units), ("ceiling_usd", body.ceiling_usd), body.unit
    )
    if ceiling is None:
        raise Unprocessable("ceiling_units: is required, or else ceiling_usd.")
    change = SetCeiling(caller=identity.caller, task_ref=task_ref, ceiling=ceiling, unit=unit, agent_id=body.agent_id)

    def save() -> dict[str, Any]:
        changed = services.ceiling_set(actor=key_actor(identity), change=change)
        run = selectors.run_get(identity.caller.account_id, task_ref)
        return task_object(run) | {"task_created": changed.previous is None}

    return await in_thread(save)


def _budget_object(state: CustomerState, counted: int) -> dict[str, Any]:
    limit = state.budget.limit
    return {
        "customer_id": state.budget.subject,
        "customer_created": state.created,
        "limit": limit,
        "used": state.budget.used,
        "reserved": state.budget.reserved,
        "remaining": None if limit is None else limit - counted,
        "is_blocked": limit is not None and counted >= limit,
    }


async def get_budget(request: Request, identity: Identity) -> dict[str, Any]:
    customer_id = request.query(shapes.BudgetQuery).customer_id
    state: CustomerState = await writer.submit(SeeCustomer(caller=identity.caller, customer_id=customer_id))
    budget = _budget_object(state, state.budget.used)
    return budget | {"is_blocked": budget["is_blocked"] or identity.caller.is_paused}


async def set_budget(request: Request, identity: Identity) -> dict[str, Any]:
    body = await request.body(shapes.BudgetBody)
    state = await in_thread(
        lambda: services.customer_limit_set(
            actor=key_actor(identity), caller=identity.caller, customer_id=body.customer_id, limit=body.limit_units
        )
    )
    return _budget_object(state, state.budget.committed) | {"remaining": state.budget.remaining}


async def checkpoint(request: Request, identity: Identity) -> Any:
    body = await request.body(shapes.CheckpointBody)
    return await writer.submit(
        Checkpoint(
            caller=identity.caller,
            customer_id=body.customer_id,
            units_so_far=body.units_so_far,
            ceiling=body.ceiling or None,
        )
    )


async def step(request: Request, identity: Identity) -> Any:
    body = await request.body(shapes.StepBody)
    return await writer.submit(
        Step(caller=identity.caller, agent_id=body.agent_id, step_name=body.step_name, units=body.units)
    )
