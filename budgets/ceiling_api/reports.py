"""GET /decisions, /customers and /usage."""

from typing import Any

from django.db.models import Sum

from accounts.clock import DAY_MS, from_ms, iso, now_ms
from accounts.errors import InvalidRequest, Unprocessable
from accounts.paging import newest_first
from budgets import selectors
from budgets.callers import Identity
from budgets.ceiling_api import shapes
from budgets.ceiling_api.endpoint import Reply, Request, read_ledger
from budgets.models import Budget, Decision, Head, Total
from budgets.rules.estimates import LIST_PRICE_LABEL, usd
from budgets.rules.rows import TOKEN_KINDS
from budgets.rules.totals import DAY


def _decision(decision: Decision) -> dict[str, Any]:
    return {
        "agent_id": decision.agent_id,
        "customer_id": decision.customer_id,
        "task_ref": decision.task_ref or None,
        "reason": decision.reason,
        "refused_by": decision.refused_by,
        "source": decision.source,
        "blocked": decision.blocked,
        "estimated_units": decision.asked,
        "ceiling_units": decision.limit,
        "used_units": decision.settled + decision.unreconciled,
        "response": decision.response,
        "count": decision.count,
        "first_at": iso(decision.first_ms),
        "created_at": iso(decision.last_ms),
    }


async def decisions(request: Request, identity: Identity) -> dict[str, Any]:
    query = request.query(shapes.DecisionsQuery)

    def read(account_id: int) -> dict[str, Any]:
        found = selectors.decision_list(account_id, task_ref=query.task_ref, agent_id=query.agent_id)
        return {
            **Head.objects.values("blocked_total", "overrun_total").get(pk=account_id),
            "decisions": [_decision(decision) for decision in found.order_by("-position")[: query.limit]],
        }

    return await read_ledger(identity, read)


def _customer(budget: Budget, totals: Any) -> dict[str, Any]:
    customer: dict[str, Any] = {
        "customerId": budget.subject,
        "limit": budget.limit,
        "used": budget.used,
        "reserved": budget.reserved,
        "remaining": budget.balance,
        "isBlocked": budget.remaining == 0,
        "createdAt": iso(budget.created_ms),
    }
    if totals and totals["priced"]:
        customer |= {"listPriceUsdEstimate": usd(int(totals["listed"])), "pricedEvents": int(totals["priced"])}
    return customer


async def customers(request: Request, identity: Identity) -> Reply:
    query = request.query(shapes.CustomersQuery)

    def read(account_id: int) -> Reply:
        try:
            page = newest_first(selectors.customer_list(account_id), cursor=query.cursor, limit=query.limit)
        except InvalidRequest as problem:
            raise Unprocessable(str(problem)) from None
        totals = selectors.customer_totals(account_id, [budget.subject for budget in page.rows])
        headers = ((b"x-next-cursor", page.next_cursor.encode()),) if page.next_cursor else ()
        return Reply([_customer(budget, totals.get(budget.subject)) for budget in page.rows], headers=headers)

    return await read_ledger(identity, read)


def _usage_figures(row: Any) -> dict[str, Any]:
    return {
        "units": int(row["used"] or 0),
        "events": int(row["events"] or 0),
        "charged_usd": usd(int(row["spent"] or 0)),
        "list_price_usd_estimate": usd(int(row["listed"])) if row["priced"] else None,
        "priced_events": int(row["priced"] or 0),
    }


async def usage(request: Request, identity: Identity) -> dict[str, Any]:
    query = request.query(shapes.UsageQuery)
    first_day = now_ms() // DAY_MS - query.days + 1
    columns = {"used": "units", "events": "calls", "spent": "micros", "listed": "list_price", "priced": "priced_calls"}
    sums = {name: Sum(column) for name, column in columns.items()}

    def read(account_id: int) -> dict[str, Any]:
        days = Total.objects.filter(account_id=account_id, dimension="agent", span=DAY, day__gte=first_day)
        total = _usage_figures(days.aggregate(**sums))
        rows = (
            days.values("value")
            .annotate(**sums, **{f"sum_{kind}": Sum(kind) for kind in TOKEN_KINDS})
            .order_by("-used", "-spent", "value")
        )
        return {
            "by": query.by,
            "days": query.days,
            "since": from_ms(first_day * DAY_MS).date().isoformat(),
            **{f"total_{name}": figure for name, figure in total.items()},
            "list_price_label": LIST_PRICE_LABEL,
            "groups": [
                {
                    "event_type": row["value"],
                    **_usage_figures(row),
                    "share": round(int(row["used"]) / (total["units"] or 1), 4),
                    "tokens": {kind: int(row[f"sum_{kind}"]) for kind in TOKEN_KINDS},
                }
                for row in rows[: query.limit]
            ],
        }

    return await read_ledger(identity, read)
