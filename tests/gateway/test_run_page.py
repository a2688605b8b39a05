"""A run's model calls, as an operator sees them."""

from playwright.sync_api import expect

from tests.gateway.calls import RUN
from tests.support.browser import inspect, sign_in
from tests.support.models import READ_ONLY


def test_the_page_shows_what_became_of_each_call_and_corrects_a_lost_one(page, gateway, simulator):
    calls = gateway(profileId="sonnet", ceiling=2_000_000, maxProxyOperations=READ_ONLY)
    simulator.next(input_tokens=1200, cache_read_tokens=34_000, cache_write_tokens=560, output_tokens=789)
    tools = [{"name": name, "input_schema": {"type": "object"}} for name in ("Read", "Write", "Bash")]
    assert calls.call(cap=128_000, tools=tools).status_code == 200
    billed = simulator.bill_micros
    simulator.next(status=529)
    calls.call()
    simulator.next(cut_after=3)
    calls.call(cap=4000, stream=True)
    assert calls.task()["unreconciled_units"] > 0

    sign_in(page, calls.operator, f"/dashboard/runs/{RUN}")
    lost, refused, settled = (page.get_by_role("region", name="Calls").locator("tbody tr").nth(n) for n in range(3))
    for text in ("sonnet", "1,200", "34,000", "560", "789", "cap lowered from 128,000", "Dropped Write, Bash"):
        expect(settled).to_contain_text(text)
    expect(refused).to_contain_text("HTTP 529")
    expect(lost).to_contain_text("Unreconciled")
    inspect(page, "run-model-calls")
    assert page.get_by_role("region", name="Calls").evaluate("table => table.scrollWidth <= table.clientWidth")

    lost.get_by_role("button", name="Correct").click()
    page.get_by_label("Real cost").fill("0.01")
    page.get_by_label("Reason").fill("From the provider's invoice")
    page.get_by_role("button", name="Save correction").click()
    expect(lost).to_contain_text("Corrected")
    task = calls.task()
    assert (task["used_units"], task["unreconciled_units"]) == (billed + 10_000, 0)
