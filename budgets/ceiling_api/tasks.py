"""GET /tasks and GET /tasks/<ref>."""

from collections import Counter, defaultdict
from typing import Any

from accounts.clock import iso
from budgets import selectors
from budgets.callers import Identity
from budgets.ceiling_api import shapes
from budgets.ceiling_api.endpoint import Request, read_ledger
from budgets.models import Run
from budgets.rules import breakdowns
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


def _figures(sums: Counter[str]) -> dict[str, Any]:
    return {
        "calls": sums["calls"],
        "units": sums["units"] + sums["micros"],
        "list_price_usd_estimate": usd(sums["list_price"]) if sums["priced_calls"] else None,
        "priced_calls": sums["priced_calls"],
        "unpriced_calls": sums["calls"] - sums["priced_calls"],
    }


def _grouped(groups: dict[str, list[int]], *by: str) -> list[dict[str, Any]]:
    totals: defaultdict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    reasons: defaultdict[tuple[str, ...], set[str]] = defaultdict(set)
    for labels, sums in breakdowns.read(groups):
        totals[tuple(labels[: len(by)])].update(sums)
        reasons[tuple(labels[: len(by)])].add(labels[len(by)])
    rows = [
        {
            **{name: label or None for name, label in zip(by, labels, strict=True)},
            **_figures(sums),
            "tokens": {kind: sums[kind] for kind in TOKEN_KINDS},
            "usage_missing_calls": sums["usage_missing_calls"],
            "unpriced_reasons": sorted(reasons[labels] - {""})[:MAX_REASONS],
        }
        for labels, sums in totals.items()
    ]
    rows.sort(
        key=lambda row: (row["priced_calls"] > 0, row["list_price_usd_estimate"] or 0, row["units"]), reverse=True
    )
    return rows[:MAX_BREAKDOWN_ROWS]


def breakdown(run: Run) -> dict[str, Any]:
    by_model, total = breakdowns.read(run.by_model), Counter[str]()
    for _, sums in by_model:
        total.update(sums)
    figures = _figures(total)
    return {
        **figures,
        "unattributed_units": max(run.budget.used - figures["units"], 0),
        "price_versions": sorted({labels[-1] for labels, _ in by_model} - {""}),
        "list_price_label": LIST_PRICE_LABEL,
        "by_model": _grouped(run.by_model, "provider", "model"),
        "by_step": _grouped(run.by_step, "step"),
    }


async def get_task(request: Request, identity: Identity) -> dict[str, Any]:
    return await read_task(identity, shapes.path_ref(request.scope))


async def read_task(identity: Identity, task_ref: str) -> dict[str, Any]:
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
