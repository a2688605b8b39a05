"""GET /tasks and GET /tasks/<ref>."""

from typing import Any

from django.db.models import Count, F, Q, QuerySet, Sum

from accounts.clock import iso
from budgets import selectors
from budgets.callers import Identity
from budgets.ceiling_api import shapes
from budgets.ceiling_api.endpoint import Request, read_ledger
from budgets.models import Call, Run
from budgets.rules.estimates import LIST_PRICE_LABEL, usd
from budgets.rules.rows import TOKEN_KINDS, USD

MAX_BREAKDOWN_ROWS = 50
MAX_REASONS = 5


def task_object(run: Run) -> dict[str, Any]:
    budget = run.budget
    amounts = {
        "ceiling": budget.limit or 0,
        "used": budget.used,
        "reserved": budget.reserved,
        "unreconciled": budget.unreconciled,
        "remaining": budget.remaining or 0,
    }
    task = {
        "task_ref": run.task_ref,
        "agent_id": run.agent_id,
        **{f"{name}_units": amount for name, amount in amounts.items()},
        "exceeded": amounts["used"] > amounts["ceiling"],
        "closed": run.closed_ms is not None,
        "stopped": bool(run.halted_by),
        "unit": run.unit,
        "usage_missing_calls": run.usage_missing_calls,
        "created_at": iso(run.created_ms),
        "updated_at": iso(budget.updated_ms),
    }
    if run.unit == USD:
        task |= {f"{name}_usd": usd(amount) for name, amount in amounts.items()}
        task |= {"unpriced_calls": run.unpriced_calls, "list_price_label": LIST_PRICE_LABEL}
    return task


def token_sums() -> dict[str, Sum]:
    return {f"sum_{kind}": Sum(kind) for kind in TOKEN_KINDS}


def summed_tokens(row: Any) -> dict[str, int]:
    return {kind: int(row[f"sum_{kind}"]) for kind in TOKEN_KINDS}


def _sums() -> dict[str, Any]:
    return {"calls": Count("pk"), "units": Sum("charged"), "priced": Count("list_price"), "micros": Sum("list_price")}


def _figures(row: Any) -> dict[str, Any]:
    return {
        "calls": row["calls"],
        "units": int(row["units"] or 0),
        "list_price_usd_estimate": usd(int(row["micros"])) if row["priced"] else None,
        "priced_calls": row["priced"],
        "unpriced_calls": row["calls"] - row["priced"],
    }


def _grouped(calls: QuerySet[Call], *by: str) -> list[dict[str, Any]]:
    reasons: dict[tuple[str, ...], list[str]] = {}
    for *group, reason in calls.exclude(unpriced_reason="").values_list(*by, "unpriced_reason").distinct():
        reasons.setdefault(tuple(group), []).append(reason)
    rows = calls.values(*by).annotate(**_sums(), **token_sums(), missing=Count("pk", filter=Q(usage_missing=True)))
    return [
        {
            **{name: row[name] or None for name in by},
            **_figures(row),
            "tokens": summed_tokens(row),
            "usage_missing_calls": row["missing"],
            "unpriced_reasons": sorted(reasons.get(tuple(row[name] for name in by), []))[:MAX_REASONS],
        }
        for row in rows.order_by(F("micros").desc(nulls_last=True), "-units")[:MAX_BREAKDOWN_ROWS]
    ]


def breakdown(run: Run) -> dict[str, Any]:
    calls = selectors.charged_calls(run)
    figures = _figures(calls.aggregate(**_sums()))
    return {
        **figures,
        "unattributed_units": max(run.budget.used - figures["units"], 0),
        "price_versions": sorted(calls.exclude(price_version="").values_list("price_version", flat=True).distinct()),
        "list_price_label": LIST_PRICE_LABEL,
        "by_model": _grouped(calls, "provider", "model"),
        "by_step": _grouped(calls, "step"),
    }


async def get_task(request: Request, identity: Identity) -> dict[str, Any]:
    task_ref = shapes.path_ref(request.scope)

    def read(account_id: int) -> dict[str, Any]:
        run = selectors.run_get(account_id, task_ref, within=identity.caller.lease_run_id)
        return task_object(run) | {"breakdown": breakdown(run)}

    return await read_ledger(identity, read)


async def list_tasks(request: Request, identity: Identity) -> dict[str, Any]:
    query = request.query(shapes.TasksQuery)

    def read(account_id: int) -> dict[str, Any]:
        runs = selectors.run_list(account_id, agent_id=query.agent_id)
        ordered = selectors.runs_by_use(runs) if query.sort == "used" else runs.order_by("-pk")
        return {"tasks": [task_object(run) for run in ordered[: query.limit]]}

    return await read_ledger(identity, read)
