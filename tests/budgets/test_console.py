"""The run console in Chromium."""

import re
import subprocess

from playwright.sync_api import expect

from tests.support.browser import inspect, sign_in
from tests.support.clients import PASSWORD, Agent
from tests.support.sdk import run_with_sdk


def figure(page, name):
    return page.locator(".figures div", has=page.locator("dt", has_text=name)).locator("dd")


def submit(page, button, **fields):
    dialog = page.get_by_role("dialog")
    for label, value in fields.items():
        dialog.get_by_role("textbox", name=label).fill(value)
    dialog.get_by_role("button", name=button).click()


def test_from_first_start_to_a_refusal_on_the_runs_page(start_server, new_install, page):
    server = start_server(**new_install)
    link = re.search(r"http\S+/setup/\S+", server.output())[0]
    page.goto(link)
    inspect(page, "setup")
    page.get_by_label("Email").fill("owner@example.com")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Create owner").click()
    expect(page.get_by_text("Put your first agent under a ceiling")).to_be_visible()
    inspect(page, "overview-empty")
    page.get_by_role("link", name="Runs", exact=True).click()
    expect(page.get_by_text("No runs yet")).to_be_visible()
    inspect(page, "runs-empty")
    python, shell = page.locator("pre").all_inner_texts()
    assert page.request.get(link).status == 404

    page.get_by_role("link", name="Create an API key").click()
    page.get_by_role("button", name="Create key").click()
    expect(page.get_by_label("Label")).to_be_focused()
    inspect(page, "key-form")
    submit(page, "Create key", Label="Research agent")
    agent = Agent(server.url, page.get_by_role("dialog").locator("pre").inner_text())
    inspect(page, "key-created")
    page.get_by_role("button", name="Done").click()
    expect(page.get_by_role("rowheader", name="Research agent")).to_be_visible()
    assert agent.key not in page.content()

    # Both snippets work as pasted, and the open page shows the run without a reload.
    page.get_by_role("link", name="Runs").click()
    assert "first-run" in run_with_sdk(python, agent)
    pasted = subprocess.run(["bash", "-c", shell], env={"AGENTBILL_API_KEY": agent.key}, capture_output=True, text=True)
    assert "task_ceiling_exceeded" in pasted.stdout
    page.get_by_role("link", name="first-run").click()
    expect(figure(page, "Settled")).to_have_text("480")
    expect(page.get_by_role("region", name="Refusals")).to_contain_text("Refused by the run's ceiling")
    inspect(page, "run-refused")

    page.get_by_role("button", name="Change ceiling").click()
    submit(page, "Save ceiling", Ceiling="1,000")
    expect(figure(page, "Left")).to_have_text("520")
    assert agent.preflight(task_ref="first-run", task_ceiling=500, estimated_units=120)["task_ceiling"] == 1000
    expect(figure(page, "Held")).to_have_text("120")

    page.get_by_role("button", name="Change ceiling").click()
    submit(page, "Save ceiling", Ceiling="100")
    expect(page.get_by_text("Over ceiling")).to_be_visible()
    assert not agent.preflight(task_ref="first-run")["approved"]

    page.get_by_role("button", name="Sign out").click()
    inspect(page, "sign-in")
    page.get_by_label("Email").fill("Owner@example.com")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("region", name="Running now").get_by_role("link", name="first-run")).to_be_visible()
    server.kill()
    expect(page.get_by_role("alert")).to_contain_text("did not answer")


def test_runs_are_opened_searched_and_grouped(page, operator, agent):
    agent.preflight(task_ref="nightly-report", task_ceiling=500, estimated_units=120, customer_id="acme")
    agent.preflight(agent_id="writer", task_ref="..", task_ceiling=90_000, unit="token", estimated_units=2000)
    agent.record(event_type="writer", task_ref="..", units=41_250, metadata={"model": "gpt-5", "step": "draft"})
    agent.preflight(task_ref="crawl/2027-01-02", task_ceiling_usd=0.25, estimated_usd=0.2125)
    agent.record(task_ref="crawl/2027-01-02")
    agent.preflight(task_ref="crawl/2027-01-02")
    sign_in(page, operator, "/dashboard/runs")
    inspect(page, "runs")

    page.keyboard.press("/")
    page.keyboard.type("REPORT acme")
    expect(page.get_by_role("rowheader")).to_have_text(["nightly-report"])
    assert "q=REPORT" in page.url
    page.get_by_label("Search runs").fill("")
    page.get_by_label("Grouping").select_option("agent")
    expect(page.get_by_role("columnheader", name="With refusals")).to_be_visible()
    inspect(page, "runs-grouped")
    page.get_by_role("link", name="writer").click()
    page.get_by_role("link", name="..").click()
    expect(figure(page, "Settled")).to_have_text("41,250")

    page.get_by_role("navigation").get_by_role("link", name="Runs").click()
    page.get_by_role("button", name="Open a run").click()
    page.get_by_label("Counted in").select_option("usd")
    submit(page, "Open run", Run=" tomorrow ", Ceiling="1,5")
    expect(page.get_by_text("Use a point for decimals")).to_be_visible()
    inspect(page, "run-form")
    submit(page, "Open run", Ceiling="$ 1.5")
    expect(figure(page, "Left")).to_have_text("$1.50")
    assert agent.preflight(task_ref="tomorrow", task_ceiling_usd=99)["task_ceiling_usd"] == 1.5


def test_customers_refusals_keys_and_the_audit_log(page, operator, agent):
    agent.record(customer_id="acme", units=70)
    sign_in(page, operator, "/dashboard/customers")
    page.get_by_role("button", name="Edit limit of acme").click()
    submit(page, "Save limit", Limit="100")
    expect(page.get_by_text("Saved the limit of acme")).to_be_visible()
    inspect(page, "customers")

    agent.preflight(task_ref="job", task_ceiling=5, estimated_units=6)
    agent.preflight(estimated_units=60, ceiling=50)
    refusal = agent.preflight(customer_id="acme", estimated_units=31)
    page.get_by_role("link", name="Refusals").click()
    cells = page.get_by_role("row", name="limit of customer acme").locator(".amount")
    expect(cells).to_have_text([str(refusal["asked"]), str(refusal["settled"]), "0", f"{refusal['limit']} units", "1"])
    inspect(page, "refusals")

    page.get_by_role("link", name="API keys").click()
    inspect(page, "keys")
    page.get_by_role("button", name="Revoke test").click()
    submit(page, "Revoke key")
    expect(page.get_by_text("Revoked test.")).to_be_visible()
    assert agent.http.get("/tasks").status_code == 401

    page.get_by_role("link", name="Audit log").click()
    expect(page.get_by_role("rowheader").first).to_have_text("api_key.revoked")
    inspect(page, "audit")
    page.get_by_role("link", name="Security").click()
    page.get_by_role("link", name="Change password").click()
    inspect(page, "password")
