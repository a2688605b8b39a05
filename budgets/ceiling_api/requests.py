"""POST /tasks/<ref>/requests, and reading the answer. No route here can approve one."""

from typing import Annotated, Any

from django.conf import settings
from msgspec import Meta, Struct

from accounts.clock import iso
from accounts.errors import Unprocessable
from accounts.money import MAX_MICROS
from budgets import control, selectors
from budgets.callers import Identity
from budgets.ceiling_api import shapes
from budgets.ceiling_api.endpoint import Request, read_ledger
from budgets.ledger.writer import writer
from budgets.rules.alerts import INBOX_PATH
from budgets.rules.top_ups import AskForMore, no_such_request

Reason = Annotated[
    str,
    Meta(
        min_length=1, max_length=1000, pattern="^[^\x00\ud800-\udfff]*\\Z", description="text of 1 to 1000 characters"
    ),
]


class AskBody(Struct, forbid_unknown_fields=True):
    reason: Reason
    amount: Annotated[int, shapes.whole(1, MAX_MICROS)] = 0
    amount_usd: shapes.Dollars = 0


async def ask_for_more(identity: Identity, task_ref: str, body: AskBody) -> dict[str, Any]:
    amount, unit = shapes.ceiling_and_unit(("amount", body.amount), ("amount_usd", body.amount_usd), "")
    if amount is None:
        raise Unprocessable("amount: is required, or else amount_usd.")
    ask = AskForMore(caller=identity.caller, task_ref=task_ref, amount=amount, unit=unit, reason=body.reason)
    return await read_request(identity, task_ref, (await writer.submit(ask)).id)


async def read_request(identity: Identity, task_ref: str, request_id: int) -> dict[str, Any]:
    def read(account_id: int) -> dict[str, Any]:
        run = selectors.run_get(account_id, task_ref, within=identity.caller.lease_run_id)
        asked = control.request_get(account_id, request_id)
        # A child's request can be for the ceiling of an ancestor.
        if asked.run.budget_id not in run.budget_ids:
            raise no_such_request()
        return {
            "id": str(asked.pk),
            "task_ref": task_ref,
            "status": asked.outcome,
            "amount": asked.amount,
            "granted": asked.granted,
            "unit": asked.unit,
            "reason": asked.reason,
            "url": settings.PUBLIC_URL + INBOX_PATH,
            "created_at": iso(asked.created_ms),
            "decided_at": asked.decided_ms and iso(asked.decided_ms),
        }

    return await read_ledger(identity, read)


async def create(request: Request, identity: Identity) -> dict[str, Any]:
    return await ask_for_more(identity, shapes.path_ref(request.scope), await request.body(AskBody))


async def get(request: Request, identity: Identity) -> dict[str, Any]:
    request_id = int(request.scope["path_params"]["request_id"])
    return await read_request(identity, shapes.path_ref(request.scope), request_id)
