"""What an agent may change by itself over MCP, and what waits for an owner."""

import uuid
from datetime import timedelta

import pytest
from django.utils import timezone
from playwright.sync_api import expect

from accounts.models import AuditEvent
from models_app.agent_changes import MAX_WAITING
from models_app.models import AgentChange
from models_app.validation import ESCALATIONS
from tests.support.browser import inspect, sign_in
from tests.support.clients import API
from tests.support.mcp import Mcp
from tests.support.models import READ_ONLY, edit_profile, limits, make_credential, make_profile, pricing, profile_input

UPDATE = "model_profile_update"
RAISED = {"limits": limits(9_000_000)}


@pytest.fixture
def mcp(agent):
    return Mcp(agent)


def change(profile, **fields):
    target = {"profileId": profile["id"], "expectedGeneration": profile["generation"]}
    return {**target, "idempotencyKey": uuid.uuid4().hex, **fields}


def waiting(operator):
    return operator.data("GET", "/model-proposals")["proposals"]


def generations(operator):
    return [one["generation"] for one in operator.data("GET", "/agent-model-profiles")["profiles"]]


def test_every_escalation_is_refused_audited_and_stored(mcp, operator, simulator):
    url = simulator.url("custom", "chat-completions")
    credential, other = make_credential(operator, "custom"), make_credential(operator, "openai")
    profile = make_profile(operator, credential, customUpstreamUrl=url, contextWindow=200_000)
    operator.data("POST", f"/agent-model-profiles/{profile['id']}/disable", {"expectedGeneration": 1})
    cases = [
        (RAISED, ["limits_raised"]),
        ({"limits": limits(output_tokens=2_000_001)}, ["limits_raised"]),
        ({"pricing": pricing(cache_read=0.01)}, ["price_lowered"]),
        ({"model": "dearer"}, ["price_unverified_for_new_route"]),
        ({"maxProxyOperations": [*READ_ONLY, "files_write"]}, ["proxy_operations_widened"]),
        ({"allowShell": True}, ["proxy_operations_widened"]),
        ({"customUpstreamUrl": f"{url}/elsewhere"}, ["custom_upstream_unbound"]),
        (
            {"credentialId": other["id"], "pricing": pricing(30)},
            ["price_unverified_for_new_route", "credential_changed"],
        ),
        ({"hostedToolAllowanceMicros": 1}, ["hosted_tools_changed"]),
        ({"contextWindow": 1000}, ["context_window_lowered"]),
    ]
    assert {name for _, names in cases for name in names} == ESCALATIONS.keys()
    for fields, names in cases:
        refusal = mcp.refused(UPDATE, **change(profile | {"generation": 2}, **fields))
        assert (refusal["error"], refusal["escalations"]) == ("OWNER_APPROVAL_REQUIRED", names)
    assert generations(operator) == [2]
    assert [one["escalations"] for one in reversed(waiting(operator))] == [names for _, names in cases]
    audited = AuditEvent.objects.filter(account=operator.account, action="model_profile.approval_required")
    assert [event.actor for event in audited] == ["mcp"] * len(cases)


def test_tightening_needs_nobody_and_its_key_replays_for_a_day(mcp, operator):
    profile = make_profile(operator)
    fields = change(profile, limits=limits(1_000_000), pricing=pricing(4, 20), maxProxyOperations=["files_read"])
    first = mcp.ok(UPDATE, **fields)
    assert (first["profile"]["status"], first["profile"]["activeRevision"]["limits"]) == ("ACTIVE", limits(1_000_000))
    assert mcp.ok(UPDATE, **fields) == first | {"replayed": True}
    assert generations(operator) == [2]
    AgentChange.objects.filter(account=operator.account).update(updated_at=timezone.now() - timedelta(hours=25))
    assert mcp.refused(UPDATE, **fields)["currentGeneration"] == 2


def test_the_catalogs_lower_price_needs_nobody(mcp, operator, publish):
    publish()
    profile = make_profile(operator, model="gpt-sim")
    catalog = {"pricing": pricing(2, 10, 0.2, 2.5), "catalogPriceRef": {"sourceModelId": "openai/gpt-sim"}}
    assert not mcp.ok(UPDATE, **change(profile, **catalog))["profile"]["activeRevision"]["priceProvenance"][
        "isOverride"
    ]


def test_a_key_goes_to_a_new_url_only_after_an_owner_agrees(mcp, operator, simulator):
    credential, url = make_credential(operator, "custom"), simulator.url("custom", "chat-completions")
    draft = {"credentialId": credential["id"], "model": "any", "customUpstreamUrl": url}
    assert mcp.refused("model_connection_verify", **draft)["escalations"] == ["custom_upstream_unbound"]
    fields = profile_input(credential, customUpstreamUrl=url, idempotencyKey="one")
    proposal = mcp.refused("model_profile_create", **fields)["proposalId"]
    assert not simulator.model_calls and generations(operator) == []

    assert operator.data("POST", f"/model-proposals/{proposal}/approve")["status"] == "DISABLED"
    assert mcp.ok("model_profile_create", **fields)["replayed"]
    assert mcp.ok("model_connection_verify", **draft)["outcome"] == "verified"


def test_only_a_member_of_the_account_answers_and_only_while_it_is_fresh(mcp, operator, stranger, admin_agent):
    profile = make_profile(operator)
    fields = change(profile, **RAISED)
    proposal = mcp.refused(UPDATE, **fields)["proposalId"]
    assert mcp.refused(UPDATE, **change(profile, **RAISED))["proposalId"] == proposal
    approve = f"/model-proposals/{proposal}/approve"
    assert admin_agent.http.post(API + approve, json={}).status_code == 401
    assert stranger.api("POST", approve).status_code == 404 and waiting(stranger) == []

    # The same ID and generation, but another profile.
    operator.data("DELETE", f"/agent-model-profiles/{profile['id']}", {"expectedGeneration": 1})
    make_profile(operator, profileId=profile["id"])
    assert [one["stale"] for one in waiting(operator)] == [True]
    assert operator.api("POST", approve).status_code == 409 and generations(operator) == [1]
    operator.data("POST", f"/model-proposals/{proposal}/deny")
    assert mcp.refused(UPDATE, **fields)["error"] == "OWNER_DENIED" and waiting(operator) == []


def test_a_full_inbox_stores_no_more_until_some_go_stale(mcp, operator):
    profile = make_profile(operator)

    async def flood(client):
        raises = [change(profile, limits=limits(6_000_000 + n)) for n in range(MAX_WAITING + 1)]
        return [(await client.call_tool(UPDATE, fields)).structured_content for fields in raises]

    last = mcp.use(flood)[-1]
    assert (last["error"], last["proposalId"], len(waiting(operator))) == ("OWNER_APPROVAL_REQUIRED", None, MAX_WAITING)
    proposal = mcp.refused(UPDATE, **change(edit_profile(operator, profile, displayName="New"), **RAISED))["proposalId"]
    assert [one["id"] for one in waiting(operator)] == [proposal]


def test_the_inbox_shows_the_difference_and_one_click_applies_it(page, mcp, operator):
    profile = make_profile(operator, profileId="reviewer")
    mcp.refused(UPDATE, **change(profile, allowShell=True, displayName="<b>Bold</b>"))
    fields = change(profile, **RAISED)
    mcp.refused(UPDATE, **fields)
    sign_in(page, operator, "/dashboard/inbox")
    proposals = page.locator(".proposal")
    expect(proposals.first).to_contain_text("$5.00 → $9.00")
    expect(proposals.last).to_contain_text("<b>Bold</b>")
    inspect(page, "inbox-proposals")
    proposals.first.get_by_role("button", name="Approve").click()
    expect(page.get_by_role("status")).to_have_text("Approved the proposal for reviewer.")
    assert mcp.ok(UPDATE, **fields)["profile"]["activeRevision"]["limits"] == RAISED["limits"]
    expect(proposals).to_contain_text("Stale")
    proposals.get_by_role("button", name="Dismiss").click()
    expect(proposals).to_have_count(0)


def test_a_waiting_change_is_saved_when_repeated_after_it_stops_escalating(mcp, operator, simulator):
    url, credential = simulator.url("custom", "chat-completions"), make_credential(operator, "custom")
    fields = change(make_profile(operator, credential, customUpstreamUrl=url), customUpstreamUrl=f"{url}/elsewhere")
    assert mcp.refused(UPDATE, **fields)["escalations"] == ["custom_upstream_unbound"]
    make_profile(operator, credential, customUpstreamUrl=f"{url}/elsewhere")
    assert [mcp.ok(UPDATE, **fields)["replayed"] for _ in range(2)] == [False, True]
    assert waiting(operator) == []
