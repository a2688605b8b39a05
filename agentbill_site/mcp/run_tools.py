"""The ceiling API as tools. Arguments and results are those of its routes."""

from typing import Annotated, Any

import msgspec

from agentbill_site.mcp.tools import Json, Tool, ToolCall
from budgets.callers import Identity
from budgets.ceiling_api import requests, shapes, spending, tasks


class StatusQuery(msgspec.Struct, forbid_unknown_fields=True):
    task_ref: shapes.Id
    request_id: Annotated[str, msgspec.Meta(pattern=r"^[0-9]{1,18}\Z", description="an id from ask_for_more")] = ""


class Asking(requests.AskBody, kw_only=True):
    task_ref: shapes.Id


def schema_of(shape: type[msgspec.Struct]) -> Json:
    """Without the defaults, which only stand for "not sent", and the patterns, which are Python's own."""

    def portable(node: Any) -> Any:
        if isinstance(node, dict):
            return {name: portable(value) for name, value in node.items() if name not in ("default", "pattern")}
        return [portable(item) for item in node] if isinstance(node, list) else node

    schema: Json = portable(msgspec.json.schema_components([shape])[1][shape.__name__])
    return schema


async def record(call: ToolCall, identity: Identity) -> Json:
    answer: Json = (await spending.record(call, identity)).body
    return answer


async def run_status(call: ToolCall, identity: Identity) -> Json:
    query = await call.body(StatusQuery)
    task = await tasks.read_task(identity, query.task_ref)
    if query.request_id:
        task["request"] = await requests.read_request(identity, query.task_ref, int(query.request_id))
    return task


async def ask_for_more(call: ToolCall, identity: Identity) -> Json:
    asking = await call.body(Asking)
    return await requests.ask_for_more(identity, asking.task_ref, asking)


TOOLS = [
    Tool(
        "preflight",
        "Asks whether work may go ahead, and holds its estimate (estimated_units or estimated_usd). task_ref names "
        "the run; its first call sets task_ceiling or task_ceiling_usd. If approved is false, do not do the work. "
        "Otherwise pass the reservation_id to record afterwards.",
        schema_of(shapes.PreflightBody),
        spending.preflight,
    ),
    Tool(
        "record",
        "Books what work really used, and ends its hold. event_type is the preflight's agent_id, and customer_id is "
        '"default" unless the preflight named one. A dollar run ignores units: it is priced from metadata '
        "{provider, model, tokens: {input, output}}, or else charged what was held. With "
        "success false it only releases the hold. A repeated idempotency_key is booked once.",
        schema_of(shapes.EventBody),
        record,
    ),
    Tool(
        "run_status",
        "A run's ceiling, and what is used, held and left. With request_id, also the answer to that request for more.",
        schema_of(StatusQuery),
        run_status,
        is_read_only=True,
    ),
    Tool(
        "ask_for_more",
        "Asks an operator to raise a run's ceiling by amount (in the run's unit) or amount_usd. Nothing changes until "
        "a person approves; run_status gives the answer.",
        schema_of(Asking),
        ask_for_more,
    ),
]
