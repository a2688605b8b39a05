"""Reports and their exports, through the routes."""

import json
import random
from collections import Counter
from datetime import date, timedelta
from decimal import Decimal

import pytest
from django.db import connection
from django.db.models import F

from accounts.errors import LimitExceeded
from budgets.ledger.batch import apply, apply_batch
from budgets.models import Call, Entry, Total
from budgets.reporting import charges, csv_stream, exports, reports
from budgets.reporting.periods import Period, preset
from budgets.rules.book import Caller
from budgets.rules.corrections import Correct
from tests.reporting.history import Spend, at, costs, download, report, spend
from tests.support.server import eventually

MARCH = {"from": "2025-03-01", "to": "2025-03-31"}


def test_a_call_and_its_correction_each_count_on_their_own_day(operator):
    with at("2025-02-28 23:59:59.999"):
        call = spend(operator, 900_000)
    with at("2025-03-01 00:00:00"):
        spend(operator, 50_000)
    with at("2025-03-02 12:00"):
        apply(Correct(caller=Caller(account_id=operator.account.pk), call_id=call.id, charged=100_000))

    found = report(operator, "day", "2025-02-01", "2025-03-31")
    assert costs(found) == {"2025-02-28": 900_000, "2025-03-01": 50_000, "2025-03-02": -800_000}
    assert (found["total"]["costMicros"], found["total"]["calls"]) == (150_000, 2)
    assert costs(report(operator, "month", "2025-02-01", "2025-03-31")) == {"2025-02": 900_000, "2025-03": -750_000}
    assert costs(report(operator, "run", *MARCH.values())) == {"job": -750_000}
    assert "-$0.75" in operator.http.get("/dashboard/reports", params=MARCH).text
    rows = download(operator, "charges", **MARCH)
    assert [(row["kind"], row["cost_usd"]) for row in rows] == [("charge", "0.050000"), ("correction", "-0.800000")]

    usage, correction = download(operator, "focus", **MARCH)
    expected = {
        "BilledCost": ("0.050000", "-0.800000"),
        "ChargeCategory": ("Usage", "Adjustment"),
        "ChargeClass": ("", "Correction"),
        "PricingQuantity": ("1", ""),
        "BillingPeriodEnd": ("2025-04-01T00:00:00Z",) * 2,
        "ChargePeriodStart": ("2025-03-01T00:00:00Z", "2025-03-02T12:00:00Z"),
    }
    assert {name: (usage[name], correction[name]) for name in expected} == expected


def test_any_period_by_any_dimension_equals_the_sum_of_its_calls(operator, monkeypatch):
    monkeypatch.setattr(reports, "CHUNK", 2)
    monkeypatch.setattr(charges, "CHUNK", 7)
    rng, made, account_id = random.Random(5), [], operator.account.pk
    key_ids = [operator.agent().key_id, operator.agent().key_id, ""]
    days = [date(2024, 12, 20) + timedelta(offset) for offset in range(0, 90, 2)]
    for day in days:
        batch = [
            Spend(
                caller=Caller(account_id=account_id, key_id=rng.choice(key_ids)),
                cost=rng.randrange(1, 9999),
                **{name: f"{name}-{rng.randrange(7)}" for name in ("run", "agent", "customer", "profile", "model")},
            )
            for _ in range(3)
        ]
        with at(day):
            apply_batch(batch)
        for one in batch:
            names = {name: getattr(one, name) for name in ("agent", "customer", "profile", "model")}
            member = one.caller.key_id and operator.member.email
            made.append((day, one.cost, {**names, "key": one.caller.key_id, "member": member, "day": str(day)}))

    whole_months = [(date(2025, 1, 1), date(2025, 2, 28)), (date(2024, 12, 31), date(2025, 3, 1))]
    for first, last in [*whole_months, *(sorted(rng.sample(days, 2)) for _ in range(8))]:
        inside = [(cost, names) for day, cost, names in made if first <= day <= last]
        for by in made[0][2]:
            expected = Counter()
            for cost, names in inside:
                expected[names[by]] += cost
            found = reports.report_for(account_id, Period(first, last), by)
            assert {line.value: line.figures["micros"] for line in found.every_line()} == expected
            ranked = [line.figures["micros"] for line in found.lines(0, 3) + found.lines(3, 99)]
            assert by == "day" or ranked == sorted(expected.values(), reverse=True)
        exported = [one.amount for chunk in charges.charges(account_id, Period(first, last)) for one in chunk]
        assert exported == [cost for cost, _ in inside]


def test_pages_of_a_report_follow_on_and_another_account_sees_none_of_it(operator, stranger):
    for number in range(1, 4):
        spend(operator, number, customer=f"c{number}")
    first = operator.api("GET", "/reports", by="customer", limit=2).json()
    assert list(costs(first["data"])) == ["c3", "c2"]
    assert costs(report(operator, "customer", cursor=first["cursor"])) == {"c1": 1}
    for by in reports.DIMENSIONS:
        assert report(stranger, by, period="this-month")["rows"] == []
        assert operator.http.get(f"/dashboard/reports?period=this-month&by={by}").status_code == 200
    assert download(stranger, "charges") == download(stranger, "focus") == download(stranger, "report") == []
    assert stranger.api("GET", "/run-history", taskRef="job").status_code == 404


def test_units_never_count_as_dollars(operator, agent):
    agent.record(units=40)
    total = report(operator, "agent")["total"]
    assert (total["units"], total["costMicros"], total["listPriceMicros"]) == (40, 0, None)
    assert [(row["units"], row["cost_usd"]) for row in download(operator, "charges")] == [("40", "")]
    assert download(operator, "focus") == []


def test_names_stay_text_in_a_spreadsheet(operator):
    names = {"=1+1": "'=1+1", " @x": "' @x", "-2": "'-2", "a;=b": "a;'=b", 'é,"x"': 'é,"x"', "a-b": "a-b"}
    for name in names:
        spend(operator, 1, run=name, agent=name, customer=name, model=name)
    assert {row["name"] for row in download(operator, "report", by="customer")} == set(names.values())
    for row, safe in zip(download(operator, "charges"), names.values(), strict=True):
        assert [row[column] for column in ("run", "agent", "customer", "model")] == [safe] * 4
    focus = download(operator, "focus")
    assert {json.loads(row["Tags"])["agent"]: row["ServiceName"] for row in focus} == names


def test_totals_outlive_the_calls_behind_them(operator):
    old, _ = spend(operator, 5), spend(operator, 7)
    Entry.objects.filter(call_id=old.id).delete()
    Call.objects.filter(pk=old.id).delete()
    assert [Decimal(row["cost_usd"]) for row in download(operator, "charges")] == [Decimal("0.000007")]
    assert report(operator, "agent")["total"]["costMicros"] == 12


def test_an_export_holds_no_transaction_and_frees_its_place_even_if_unread(operator):
    spend(operator, 5)
    running = [exports.charges_csv(operator.account, preset("7-days")) for _ in range(csv_stream.MAX_EXPORTS)]
    with pytest.raises(LimitExceeded):
        exports.charges_csv(operator.account, preset("7-days"))
    assert [connection.in_atomic_block for _ in running[0]] == [False, False]
    for response in running:
        response.close()
    exports.charges_csv(operator.account, preset("7-days")).close()


def test_a_bad_question_gets_an_answer_that_names_the_cause(operator):
    for query, cause in {
        "from=2025-02-30": "from: must be a date",
        "to=2025-02-01": "from: must be a date",
        "from=2025-02-02&to=2025-02-01": "before it starts",
        "from=2025-01-01&to=9999-12-31": "must be in the years",
        "from=2000-01-01&to=2025-01-01": "at most 3,660 days",
        "period=today&from=2025-01-01": "not both",
        "period=never": "period: must be one of",
        "by=colour": "by: must be one of",
        "cursor=-1": "cursor: not one",
    }.items():
        for path in ("/dashboard/reports", "/dashboard/api/v1/reports"):
            answer = operator.http.get(f"{path}?{query}")
            assert (answer.status_code, cause in answer.text) == (400, True), query


def test_an_abandoned_export_stops_and_frees_its_place(operator):
    spend(operator, 5)
    # As long as a history of billions of calls: it ends only by being abandoned.
    Total.of(operator.account.pk).update(last_serial=F("last_serial") + 10**11)

    def opens():
        with operator.http.stream("GET", "/dashboard/api/v1/reports/charges.csv") as response:
            return response.status_code == 200

    for _ in range(csv_stream.MAX_EXPORTS + 1):
        eventually(opens)


def test_the_page_by_run_switches_to_a_calendar_month_and_the_route_refuses(operator):
    query = "by=run&from=2024-12-05&to=2025-01-20"
    shown = operator.http.get(f"/dashboard/reports?{query}").text
    assert all(part in shown for part in ("this shows January 2025", 'value="2025-01-01"', 'value="2025-01-31"'))
    assert operator.http.get("/dashboard/reports?by=run").status_code == 200
    refused = operator.http.get(f"/dashboard/api/v1/reports?{query}")
    assert (refused.status_code, "one calendar month" in refused.text) == (400, True)
