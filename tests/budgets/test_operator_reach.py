"""An operator can reach every call and run, and is held to the same limits as its agent."""

from django.db import connection
from playwright.sync_api import expect

from budgets.selectors import calls_without_run
from tests.support.browser import inspect, sign_in
from tests.support.models import make_profile


def test_calls_without_a_run_are_listed_by_customer(operator, agent, stranger):
    operator.data("PUT", "/run-ceilings/job", {"ceiling": 100})
    agent.record(customer_id="acme", units=3, task_ref="job")
    for customer, units in [("acme", 5), ("other", 6), ("acme", 7)]:
        agent.record(customer_id=customer, units=units)
    assert [call["charged"] for call in operator.data("GET", "/calls", customerId="acme")["calls"]] == [7, 5]
    assert stranger.data("GET", "/calls", customerId="acme")["calls"] == []
    assert operator.api("GET", "/calls").status_code == 400
    if connection.vendor == "sqlite":
        plan = calls_without_run(operator.account.pk, "acme").filter(pk__lt=2**62).order_by("-pk").explain()
        assert ("call_without_run" in plan, "TEMP B-TREE" in plan) == (True, False), plan


def test_a_call_without_a_run_is_corrected_from_its_customers_row(page, operator, agent):
    agent.record(customer_id="a&b/c", units=5)
    sign_in(page, operator, "/dashboard/customers")
    inspect(page, "customers-with-calls")
    page.get_by_role("link", name="a&b/c").click()
    page.get_by_role("button", name="Correct").click()
    page.get_by_label("Real cost").fill("2")
    page.get_by_label("Reason").fill("Per the invoice")
    page.get_by_label("Reason").press("Enter")
    expect(page.get_by_role("region", name="Calls")).to_contain_text("Corrected")
    inspect(page, "customer-calls")


def test_a_run_named_like_an_action_can_be_read_and_stopped(operator):
    for name in ("deploy/stop", "deploy/resume"):
        operator.data("PUT", f"/run-ceilings/{name}", {"ceiling": 5})
        assert operator.data("GET", f"/runs/{name}")["taskRef"] == name
        assert operator.data("POST", f"/runs/{name}/stop")["state"] == "stopped"


def test_raising_a_spawned_run_keeps_to_its_keys_own_daily_limit(operator, admin_agent):
    profile = make_profile(operator)
    admin_agent.preflight()
    spawn = {"profile_id": profile["id"], "task_ref": "job", "max_cost_micros": 600}
    assert operator.agent(dailyLimitMicros=1000).http.post("/runs", json=spawn).is_success
    assert admin_agent.http.put("/tasks/job/ceiling", json={"ceiling_units": 1001}).status_code == 409
    assert operator.api("PUT", "/run-ceilings/job", {"ceiling": 1001}).status_code == 409
    operator.data("PUT", "/run-ceilings/job", {"ceiling": 1000})
