"""Every MCP tool, driven by the official client against a real server."""

import pytest

from tests.support.clients import Agent, http_client
from tests.support.mcp import Mcp
from tests.support.models import make_credential, make_profile, profile_input

TOOLS = {
    *("preflight", "record", "run_status", "ask_for_more", "model_provider_list", "model_catalog_search"),
    *("model_connection_verify", "model_profile_list", "model_profile_validate", "model_profile_create"),
    *("model_profile_update", "model_spend_summary"),
}


@pytest.fixture
def mcp(agent):
    return Mcp(agent)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_new_and_old_clients_get_these_tools_and_none_takes_a_provider_key(agent, mode):
    mcp = Mcp(agent, mode=mode)
    tools = mcp.use(lambda client: client.list_tools()).tools
    assert {tool.name for tool in tools} == TOOLS
    assert all(tool.input_schema["type"] == "object" and "apiKey" not in str(tool.input_schema) for tool in tools)
    assert mcp.ok("model_profile_list") == {"profiles": []}


def test_only_a_live_api_key_gets_in_and_needs_no_session(operator, agent):
    def status(http, **headers):
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
        return http.post("/mcp", json=message, headers={"accept": "application/json", **headers}).status_code

    lease = agent.ok("POST", "/runs", {"profile_id": make_profile(operator)["id"]})["lease_token"]
    assert status(agent.http) == 200
    assert status(http_client(agent.url)) == status(operator.http) == 401
    assert status(Agent(agent.url, lease).http) == status(agent.http, origin="https://other.example") == 403
    operator.data("DELETE", f"/api-keys/{agent.key_id}")
    assert status(agent.http) == 401


def test_a_run_is_spent_down_refused_and_given_more(mcp, operator):
    ask = {"agent_id": "researcher", "task_ref": "job", "task_ceiling_usd": 1, "estimated_usd": 0.8}
    make_profile(operator)
    hold = mcp.ok("preflight", **ask)["reservation_id"]
    usage = {"provider": "openai", "model": "test-model", "tokens": {"input": 200_000, "output": 10_000}}
    event = mcp.agent.event(task_ref="job", reservation_id=hold, metadata=usage)
    mcp.ok("record", **event)
    assert mcp.ok("record", **event)["status"] == "duplicate_ignored"
    status = mcp.ok("run_status", task_ref="job")
    assert status == mcp.agent.task("job") and (status["used_usd"], status["reserved_usd"]) == (0.75, 0)
    assert "Refused by the ceiling of run job" in mcp.refused("preflight", **ask)["message"]

    asked = mcp.ok("ask_for_more", task_ref="job", amount_usd=2, reason="Two more chapters")
    assert mcp.ok("run_status", task_ref="job", request_id=asked["id"])["request"]["status"] == "pending"
    operator.http.post(f"/dashboard/inbox/{asked['id']}/approve", data={"amount": "2"})
    assert mcp.ok("run_status", task_ref="job", request_id=asked["id"])["request"]["granted"] == 2_000_000
    assert mcp.ok("preflight", **ask)["approved"]


def test_reading_tools_answer_as_the_routes_do_and_for_one_account(mcp, operator, stranger, publish):
    publish()
    credential = make_credential(operator, apiKey="sk-marker")
    profile, theirs = make_profile(operator, credential), make_profile(stranger)
    make_credential(operator, "anthropic")
    for period in ("day", "month"):
        operator.data("PUT", "/model-spend/policies", {"period": period, "limitMicros": 5_000_000})

    listed = mcp.ok("model_provider_list", provider="openai")
    assert [one["id"] for one in listed["providers"]] == ["openai"] and listed["credentials"] == [credential]
    assert "marker" not in str(mcp.ok("model_provider_list"))
    found = mcp.ok("model_catalog_search", provider="openrouter", query="sonnet")
    assert found["entries"] and found == operator.data("GET", "/model-catalog", provider="openrouter", q="sonnet")
    assert mcp.ok("model_profile_list", profileId=profile["id"]) == operator.data("GET", "/agent-model-profiles")
    assert mcp.refused("model_profile_list", profileId=theirs["id"])["error"] == "NOT_FOUND"
    draft = {"action": "create", **profile_input(credential)}
    assert mcp.ok("model_profile_validate", **draft) == operator.data("POST", "/agent-model-profiles/validate", draft)
    assert mcp.ok("model_spend_summary") == operator.data("GET", "/model-spend")
    month = mcp.ok("model_spend_summary", period="month")
    assert [row["period"] for row in (*month["summary"]["windows"], *month["policies"])] == ["month", "month"]


def test_a_verified_draft_is_saved_disabled_and_once(mcp, operator, simulator):
    credential = make_credential(operator)
    check = mcp.ok("model_connection_verify", credentialId=credential["id"], model="gpt-sim")
    assert (check["outcome"], simulator.billed_calls) == ("verified", 1)

    fields = profile_input(credential, model="gpt-sim", verificationRef=check["verificationRef"], idempotencyKey="one")
    first = mcp.ok("model_profile_create", **fields)
    profile = first["profile"]
    assert (profile["status"], first["replayed"], first["activation"]) == ("DISABLED", False, "dashboard_required")
    assert profile["lastVerification"]["outcome"] == "verified"
    assert mcp.ok("model_profile_create", **dict(reversed(fields.items()))) == first | {"replayed": True}
    assert mcp.refused("model_profile_create", **fields | {"displayName": "Other"})["error"] == "CONFLICT"
    assert mcp.ok("model_connection_verify", profileId=profile["id"])["outcome"] == "verified"


@pytest.mark.parametrize(
    ("tool", "arguments", "named"),
    [
        ("preflight", {"agent_id": "a", "task_cieling": 5}, "task_cieling"),
        ("run_status", {"task_ref": "job", "request_id": "x"}, "request_id"),
        ("model_profile_update", {"profileId": "a", "expectedGeneration": 1}, "idempotencyKey"),
        ("model_profile_create", {"status": "ACTIVE"}, "status"),
        ("model_catalog_search", {"provider": "openai", "query": "\x00"}, "query"),
    ],
)
def test_bad_arguments_are_named(mcp, tool, arguments, named):
    assert f"{named}: " in mcp.refused(tool, **arguments)["message"]
