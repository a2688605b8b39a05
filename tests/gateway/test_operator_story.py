"""From an agent at its ceiling to the report, as an operator lives it: a real worker, a browser and a webhook."""

import re
from concurrent.futures import ThreadPoolExecutor

import anthropic
from playwright.sync_api import expect

from accounts.money import format_dollars
from tests.gateway.calls import Gateway, user
from tests.support.browser import inspect, sign_in
from tests.support.fixtures import signed_in
from tests.support.receivers import WebhookReceiver
from tests.support.server import eventually


def test_an_agent_waits_at_its_ceiling_until_the_operator_approves(page, simulator, start_server, owner):
    simulator.always(fill_cap=True)
    with WebhookReceiver() as receiver, ThreadPoolExecutor(1) as pool:
        server = start_server(**simulator.env | receiver.env)
        operator = signed_in(server.url, owner)
        channel = {"type": "webhook", "name": "On call", "url": receiver.url, "kinds": ["run.at_ceiling"]}
        operator.data("POST", "/alert-channels", channel)
        profile = Gateway(operator, profileId="sonnet").profile["id"]
        key = operator.agent(label="Researcher", waitSeconds=120, defaultRunCeilingMicros=10_000).key
        client = anthropic.Anthropic(api_key=key, base_url=server.url, default_headers={"x-session-id": "nightly"})

        def work():
            return [client.messages.create(model=profile, max_tokens=250, messages=[user("Go on")]) for _ in range(4)]

        agent = pool.submit(work)
        alert = eventually(lambda: receiver.received, seconds=90)[0].json
        assert not agent.done()
        assert simulator.billed_calls == 2

        sign_in(page, operator, alert["data"]["url"].removeprefix(server.url))
        expect(page.get_by_text("could go on with")).to_be_visible()
        inspect(page, "run-waiting")
        page.get_by_role("link", name="Inbox").click()
        inspect(page, "inbox")
        page.get_by_role("button", name="Approve more for nightly").click()
        page.get_by_label("Raise it by").fill("$ .02")
        page.get_by_role("dialog").get_by_role("button", name="Approve").click()
        expect(page.get_by_text("Approved $0.02 more for nightly.")).to_be_visible()
        assert len(agent.result(timeout=60)) == 4

    page.get_by_role("link", name="Reports").click()
    expect(page.get_by_role("row", name="Researcher")).to_contain_text(format_dollars(simulator.bill_micros))

    page.goto(f"{server.url}/dashboard/runs/nightly")
    page.get_by_role("button", name="Stop").click()
    page.get_by_role("button", name="Stop run").click()
    expect(page.get_by_text(re.compile("^Stopped by an operator"))).to_be_visible()
    inspect(page, "run-stopped")
    page.get_by_role("button", name="Resume").click()
    page.get_by_role("button", name="Resume run").click()
    expect(page.get_by_text("Its next call goes through")).to_be_visible()
