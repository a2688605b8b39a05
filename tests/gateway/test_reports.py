"""Reports and the policies of keys and customers, against the simulator's own bill."""

from decimal import Decimal

from budgets.reporting.reports import DIMENSIONS
from tests.gateway.calls import MODES
from tests.reporting.history import costs, download, report

POLICIES = "/model-spend/policies"


def test_every_report_and_export_equals_the_bill_once_a_lost_call_is_corrected(gateway, simulator):
    agents = [gateway(mode) for mode in MODES]
    operator = agents[0].operator
    for calls in agents:
        for stream in (False, True):
            assert calls.call("Hello " * 200, stream=stream).status_code == 200
    before = simulator.bill_micros
    simulator.next(report_usage=False)
    agents[0].call()
    agents[0].task()
    lost, real_cost = agents[0].calls().get(state="unreconciled"), simulator.bill_micros - before
    assert report(operator, "day")["total"]["costMicros"] == before + lost.held > simulator.bill_micros

    for charged in (real_cost + 999, real_cost):
        operator.data("POST", f"/calls/{lost.pk}/correction", {"charged": charged, "reason": "From the invoice"})
    bill = simulator.bill_micros
    for by in DIMENSIONS:
        assert sum(costs(report(operator, by, period="this-month")).values()) == bill
        assert (
            sum(Decimal(row["cost_usd"]) for row in download(operator, "report", by=by, period="this-month")) * 10**6
            == bill
        )
    assert costs(report(operator, "member")) == {operator.member.email: bill}
    rows = download(operator, "charges")
    assert [row["kind"] for row in rows] == ["charge"] * 6 + ["unreconciled", "correction", "correction"]
    assert sum(Decimal(row["cost_usd"]) for row in rows) * 10**6 == bill
    total = report(operator, "day")["total"]
    assert (total["calls"], total["output"]) == (7, sum(int(row["output_tokens"]) for row in rows))
    assert sum(Decimal(row["BilledCost"]) for row in download(operator, "focus")) * 10**6 == bill


def window(operator, scope, period):
    found = operator.data("GET", "/model-spend")["summary"]["windows"]
    return next((one for one in found if (one["scope"], one["period"]) == (scope, period)), None)


def test_the_lower_of_a_keys_policy_and_its_own_limit_refuses_and_the_panel_says_which(gateway, simulator):
    calls = gateway()
    operator = calls.operator
    agent = operator.agent(dailyLimitMicros=50, defaultProfileId=calls.profile["id"])
    assert window(operator, "key", "day") is None
    body = {"keyId": agent.key_id, "period": "day"}
    policy = operator.data("PUT", POLICIES, {**body, "limitMicros": 9_000_000})

    def refused_at():
        assert agent.http.post(calls.path, json=calls.body()).status_code == 402
        refusal = operator.data("GET", "/refusals")["refusals"][0]
        assert (refusal["refusedBy"], refusal["limit"]) == (
            "key_day",
            window(operator, "key", "day")["effectiveLimitMicros"],
        )
        return refusal["limit"]

    assert refused_at() == 50
    assert "own limit, below the $9.00 set here" in operator.http.get("/dashboard/spend/windows").text
    operator.data("PUT", POLICIES, {**body, "limitMicros": 20, "policyId": policy["id"], "expectedGeneration": 1})
    assert refused_at() == 20
    assert (simulator.bill_micros, calls.call().status_code) == (0, 200)


def test_a_customers_policy_set_in_the_panel_caps_only_that_customer(gateway, stranger):
    calls = gateway()
    operator = calls.operator
    form = {"owner": "customer", "period": "month", "limit_micros": "0.00005", "warn_percent": "80"}
    assert operator.http.post("/dashboard/spend/limit/add", data=form).status_code == 422
    added = operator.http.post("/dashboard/spend/limit/add", data={**form, "customer_id": "acme: eu"})
    assert "Added the monthly limit for Customer acme: eu." in added.text
    agent = operator.agent(customerId="acme: eu", defaultProfileId=calls.profile["id"])
    assert agent.http.post(calls.path, json=calls.body()).status_code == 402
    assert calls.call().status_code == 200

    policy = window(operator, "customer", "month")["policy"]
    row = {"owner": "customer:acme: eu", "period": "month"}
    assert "Edit spend limit" in operator.http.get("/dashboard/spend/limit", params=row).text
    edit = {**form, **row, "limit_micros": "5", "policy_id": policy["id"], "expected_generation": 1}
    assert operator.http.post("/dashboard/spend/limit/edit", data=edit).status_code == 200
    assert agent.http.post(calls.path, json=calls.body()).status_code == 200

    body = {"period": "day", "limitMicros": 1, "keyId": agent.key_id}
    assert stranger.api("PUT", POLICIES, body).status_code == 404
    assert operator.api("PUT", POLICIES, {**body, "customerId": "acme"}).status_code == 400
