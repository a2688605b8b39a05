"""The three downloads: a report, its individual charges, and those charges in FOCUS columns."""

import json
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from django.http import StreamingHttpResponse

from accounts.clock import from_ms, iso
from accounts.models import Account
from budgets.reporting.charges import Charge, charges
from budgets.reporting.csv_stream import Cell, Rows, csv_response, decimal_dollars
from budgets.reporting.periods import Period
from budgets.reporting.reports import CHUNK, Line, Report
from budgets.rules.rows import TOKEN_KINDS, USD
from budgets.rules.scopes import period_bounds, periods

TOKEN_COLUMNS = [f"{kind}_tokens" for kind in TOKEN_KINDS]
CHARGE_COLUMNS = [
    *("time", "kind", "cost_usd", "units", "unit", "call", "run", "agent", "customer", "key", "member", "profile"),
    *("provider", "model", *TOKEN_COLUMNS),
]
# FOCUS 1.0: its mandatory columns, then those that apply here, then our own.
FOCUS_COLUMNS = [
    *("BilledCost", "EffectiveCost", "ListCost", "ContractedCost", "BillingCurrency"),
    *("BillingAccountId", "BillingAccountName", "BillingPeriodStart", "BillingPeriodEnd"),
    *("ChargePeriodStart", "ChargePeriodEnd", "ChargeCategory", "ChargeClass", "ChargeDescription"),
    *("PricingQuantity", "PricingUnit", "ProviderName", "PublisherName", "InvoiceIssuerName"),
    *("ServiceCategory", "ServiceName", "ChargeFrequency", "ConsumedQuantity", "ConsumedUnit", "Tags"),
    *("x_CallId", "x_ChargeKind", "x_InputTokens", "x_CacheReadTokens", "x_CacheWriteTokens"),
    *("x_CacheWrite1hTokens", "x_OutputTokens", "x_ReasoningTokens"),
]
DESCRIPTIONS = {
    "charge": "Estimated cost of a call",
    "unreconciled": "A call with no reported usage, counted at its full hold",
    "correction": "Correction to the cost of a call",
}


def _name(kind: str, period: Period) -> str:
    return f"agentbill-{kind}-{period.first}-to-{period.last}"


def _call_name(charge: Charge) -> str:
    # A spreadsheet would round a number this long.
    return f"call_{charge.call_id}"


def report_csv(report: Report) -> StreamingHttpResponse:
    def row(line: Line) -> list[Cell]:
        figures = line.figures
        listed = decimal_dollars(figures["list_price"]) if figures["priced_calls"] else None
        counts = [figures[name] for name in ("calls", "units", *TOKEN_KINDS)]
        return [line.value, line.label, decimal_dollars(figures["micros"]), listed, *counts]

    def chunks() -> Iterator[Rows]:
        lines = report.every_line()
        while rows := [row(line) for line in islice(lines, CHUNK)]:
            yield rows

    header = [report.by, "name", "cost_usd", "list_price_usd", "calls", "units", *TOKEN_COLUMNS]
    return csv_response(_name(f"by-{report.by}", report.period), header, chunks())


def charges_csv(account: Account, period: Period) -> StreamingHttpResponse:
    def row(charge: Charge) -> list[Cell]:
        amounts = (decimal_dollars(charge.amount), None) if charge.unit == USD else (None, charge.amount)
        who = (charge.task_ref, charge.agent_id, charge.customer_id, charge.key_id, charge.member)
        what = (charge.profile_id, charge.provider, charge.model)
        return [iso(charge.at), charge.kind, *amounts, charge.unit, _call_name(charge), *who, *what, *charge.tokens]

    chunks = ([row(charge) for charge in chunk] for chunk in charges(account.pk, period))
    return csv_response(_name("charges", period), CHARGE_COLUMNS, chunks)


def focus_csv(account: Account, period: Period) -> StreamingHttpResponse:
    chunks = (
        [_focus_row(account, charge) for charge in chunk if charge.unit == USD] for chunk in charges(account.pk, period)
    )
    return csv_response(_name("focus", period), FOCUS_COLUMNS, chunks, bom=False)


def _focus_time(ms: int) -> str:
    return f"{from_ms(ms):%Y-%m-%dT%H:%M:%SZ}"


@lru_cache(maxsize=4)
def _billing_period(month: str) -> tuple[int, str, str]:
    start, end = period_bounds(month)
    return start, _focus_time(start), _focus_time(end)


def _focus_row(account: Account, charge: Charge) -> list[Cell]:
    month_ms, *billing_period = _billing_period(periods(charge.at)[1][1])
    is_correction = charge.kind == "correction"
    # FOCUS keeps the class Correction for a charge of an earlier billing period.
    charge_class = "Correction" if is_correction and charge.call_at < month_ms else None
    quantity = (None, None) if is_correction else (1, "Requests")
    tags = {
        "run": charge.task_ref,
        "agent": charge.agent_id,
        "customer": charge.customer_id,
        "key": charge.key_id,
        "member": charge.member,
        "profile": charge.profile_id,
    }
    return [
        *[decimal_dollars(charge.amount)] * 4,
        "USD",
        *(str(account.pk), account.name, *billing_period),
        *(_focus_time(charge.at), _focus_time(charge.at + 1000)),
        *("Adjustment" if is_correction else "Usage", charge_class, DESCRIPTIONS[charge.kind]),
        *quantity,
        *[charge.provider or "Unknown"] * 3,
        *("AI and Machine Learning", charge.model or "Agent call", "One-Time" if is_correction else "Usage-Based"),
        *quantity,
        # A semicolon is escaped, so that guarding against formulas never has to change the JSON.
        json.dumps({name: value for name, value in tags.items() if value}).replace(";", "\\u003b"),
        *(_call_name(charge), charge.kind, *charge.tokens),
    ]
