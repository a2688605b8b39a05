"""Spawned runs, their leases and children, and changes of configuration while they run."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from budgets.ledger.check import differences
from budgets.models import Budget
from gateway.models import Process
from tests.support.clients import Agent
from tests.support.models import READ_ONLY, edit_profile, limits, pricing
from tests.support.race import race
from tests.support.server import eventually


class Lease(Agent):
    def __init__(self, calls, parent=None, **fields):
        self.spawned = (parent or calls.agent).ok("POST", "/runs", {"profile_id": calls.profile["id"], **fields})
        super().__init__(calls.agent.url, self.spawned["lease_token"])
        self.calls, self.ref = calls, self.spawned["task_ref"]

    def call(self, **fields):
        return self.http.post(self.calls.path, json=self.calls.body(**fields))


def today(calls):
    window = Budget.of(calls.operator.account.pk).filter(scope="account").order_by("-period").first()
    return window.settled, window.reserved


def test_a_spawn_holds_its_whole_cap_until_it_ends(gateway, simulator):
    calls = gateway()
    lease = Lease(calls, task_ref="build", max_cost_micros=1_000_000)
    assert lease.spawned["revision_id"] == calls.profile["activeRevisionId"]
    assert lease.call(model="something else").headers["x-agentbill-task"] == "build"
    assert today(calls) == (0, 1_000_000)
    assert lease.ok("GET", "/runs/current")["used_units"] == simulator.bill_micros

    assert lease.ok("POST", "/runs/build/close")["closed"]
    assert today(calls) == (simulator.bill_micros, 0)
    assert lease.call().status_code == lease.http.get("/runs/current").status_code == 401
    assert calls.call(headers={"x-agentbill-task": "build"}).json()["error"]["refused_by"] == "closed_run"


def test_closing_frees_only_what_no_call_in_flight_holds(gateway, simulator):
    simulator.next(stall=True)
    calls = gateway()
    lease = Lease(calls, max_cost_micros=1_000_000)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(lease.call)
        eventually(lambda: simulator.model_calls)
        calls.agent.ok("POST", f"/runs/{lease.ref}/close")
        assert today(calls) == (0, calls.calls().get().held)
        simulator.release()
    assert today(calls) == (simulator.bill_micros, 0)


def test_a_cap_that_does_not_fit_a_policy_is_refused_with_the_headroom(gateway):
    calls = gateway()
    calls.operator.data("PUT", "/model-spend/policies", {"period": "day", "limitMicros": 2_500_000})
    body = {"profile_id": calls.profile["id"], "max_cost_micros": 1_000_000}
    answers = race(calls.agent.key, [(f"{calls.agent.url}/runs", body)] * 10)
    assert sorted(status for status, _ in answers) == [200] * 2 + [429] * 8
    refusal = max(answers, key=lambda answer: answer[0])[1]
    assert (refusal["error"], refusal["code"], refusal["headroom_micros"]) == (
        "limit_exceeded",
        "LIMIT_EXCEEDED",
        500_000,
    )
    assert len(calls.agent.ok("GET", "/tasks")["tasks"]) == 2


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({"max_cost_micros": 5_000_001}, 400),
        ({"proxy_operations": ["files_write"]}, 400),
        ({"profile_id": "unknown"}, 404),
        ({"max_cost_micros": 0}, 422),
        ({"max_cost": 5}, 422),
        ({"proxy_operations": ["anything"]}, 422),
    ],
)
def test_a_spawn_never_exceeds_its_profile(gateway, fields, status):
    calls = gateway(limits=limits(5_000_000), maxProxyOperations=READ_ONLY)
    response = calls.http.post("/runs", json={"profile_id": calls.profile["id"], **fields})
    assert response.status_code == status
    assert next(iter(fields)) in response.json()["message"]


def test_a_replayed_spawn_gives_the_same_lease(gateway):
    calls = gateway()
    body = {"profile_id": calls.profile["id"], "idempotency_key": "once", "max_cost_micros": 7}
    answers = race(calls.agent.key, [(f"{calls.agent.url}/runs", body)] * 5)
    assert len({answer["lease_token"] for _, answer in answers}) == 1
    assert calls.http.post("/runs", json={**body, "max_cost_micros": 8}).status_code == 409
    assert today(calls) == (0, 7)


def test_a_lease_reaches_only_its_own_run_and_descendants(gateway):
    calls = gateway()
    parent = Lease(calls, max_cost_micros=1_000_000)
    child, sibling = Lease(calls, parent), Lease(calls, parent)
    assert child.preflight(estimated_usd=0.25)["task_ref"] == child.ref
    child.record()
    assert parent.task(child.ref)["used_usd"] == parent.task(parent.ref)["used_usd"] == 0.25
    for other in (parent.ref, sibling.ref, "new"):
        assert child.http.get(f"/tasks/{other}").status_code == 403
        assert child.http.post(f"/runs/{other}/close").status_code == 403
        assert (
            child.http.post("/preflight", json={"agent_id": "a", "task_ref": other, "task_ceiling": 5}).status_code
            == 403
        )
    assert parent.http.put(f"/tasks/{parent.ref}/ceiling", json={"ceiling_usd": 2}).status_code == 403
    assert {child.http.get(path).status_code for path in ("/tasks", "/decisions", "/customers", "/usage")} == {403}
    assert calls.operator.agent().http.post(f"/runs/{parent.ref}/close").status_code == 403
    assert child.ref in calls.operator.http.get(f"/dashboard/runs/{parent.ref}").text


def test_children_never_widen_permissions(gateway, simulator):
    calls = gateway(allowShell=True)
    assert Lease(calls, max_cost_micros=1).spawned["allow_shell"]
    parent = Lease(calls, proxy_operations=READ_ONLY, max_cost_micros=1_000_000)
    Lease(calls, parent).call(tools=[{"name": name, "input_schema": {}} for name in ("Bash", "Write", "Read")])
    assert [tool["name"] for tool in simulator.model_calls[0].json["tools"]] == ["Read"]
    wider = {"profile_id": calls.profile["id"], "proxy_operations": ["files_write"]}
    assert parent.http.post("/runs", json=wider).status_code == 400


def test_200_children_share_their_parents_ceiling_and_end_with_it(gateway, simulator):
    simulator.always(fill_cap=True)
    calls = gateway()
    parent = Lease(calls, max_cost_micros=5_000_000)
    children = [Lease(calls, parent, max_cost_micros=1_000_000) for _ in range(200)]
    with ThreadPoolExecutor(50) as pool:
        answers = list(pool.map(lambda child: child.call(cap=4000), children))
    assert {answer.json()["error"]["refused_by"] for answer in answers if answer.status_code != 200} == {"parent_run"}
    assert 4_990_000 < calls.task(parent.ref)["used_units"] == simulator.bill_micros <= 5_000_000
    calls.agent.ok("POST", f"/runs/{parent.ref}/close")
    assert {child.call().status_code for child in children} == {401}
    assert today(calls) == (simulator.bill_micros, 0)
    assert not list(differences(calls.operator.account.pk))


def test_a_run_ends_when_unused_but_not_during_a_long_call(gateway, simulator):
    simulator.next(delay=4)
    calls = gateway()
    lease = Lease(calls, ttl_seconds=3, max_cost_micros=1_000_000)
    assert [lease.call().status_code for _ in range(2)] == [200, 200]
    eventually(lambda: calls.agent.task(lease.ref)["closed"])
    assert today(calls) == (simulator.bill_micros, 0)


def test_a_lease_keeps_its_revision_while_a_key_follows_the_edit_at_once(gateway, simulator, second_server):
    calls = gateway()
    lease, elsewhere = Lease(calls, max_cost_micros=1_000_000), second_server.url + calls.path
    calls.call(url=elsewhere)
    edited = edit_profile(calls.operator, calls.profile, model="claude-sim-long", pricing=pricing(30, 150))
    calls.call(url=elsewhere), lease.call()
    assert [call.json["model"] for call in simulator.model_calls] == [
        "claude-sonnet-4-6",
        "claude-sim-long",
        "claude-sonnet-4-6",
    ]
    before, after, pinned = (call.charged for call in calls.calls())
    assert pinned == before == after / 10

    disable = {"expectedGeneration": edited["generation"]}
    calls.operator.data("POST", f"/agent-model-profiles/{edited['id']}/disable", disable)
    assert (calls.call(url=elsewhere).status_code, lease.call().status_code) == (404, 403)


def test_a_call_in_flight_finishes_on_the_old_key_and_the_next_uses_the_new(gateway, simulator):
    simulator.next(stall_after=2)
    calls = gateway(key="sk-old-provider-key")
    with calls.http.stream("POST", calls.url, json=calls.body(stream=True)) as response:
        rotation = {"apiKey": "sk-new-provider-key", "expectedGeneration": 1}
        calls.operator.data("PUT", f"/provider-credentials/{calls.credential['id']}/rotate", rotation)
        calls.call()
        simulator.release()
        assert b"message_stop" in response.read()
    assert [call.key for call in simulator.model_calls] == ["sk-old-provider-key", "sk-new-provider-key"]


def test_revoking_a_key_ends_its_leases_and_their_open_streams(gateway, simulator):
    simulator.next(stall_after=2)
    calls = gateway()
    lease = Lease(calls, max_cost_micros=1_000_000)
    with lease.http.stream("POST", calls.path, json=calls.body(stream=True)) as response:
        calls.operator.data("DELETE", f"/api-keys/{calls.agent.key_id}")
        assert b"key_revoked" in response.read()
    assert lease.call().status_code == 401
    assert today(calls) == (0, 0)
    assert calls.calls().get().charged >= simulator.bill_micros


def test_the_status_follows_changes_and_names_a_process_that_differs(gateway):
    calls = gateway()

    def status():
        return calls.operator.data("GET", "/agent-model-config-status")["status"]

    calls.call()
    edit_profile(calls.operator, calls.profile, displayName="Renamed")
    synced = eventually(lambda: (found := status())["lastSyncTime"] and found["gatewaySynced"] and found)
    assert (synced["activeProfileCount"], synced["activeCredentialCount"], synced["error"]) == (1, 1, None)
    assert "Gateway synchronized" in calls.operator.http.get("/dashboard/gateway-status").text

    account = calls.operator.account
    account.refresh_from_db()
    differing = {str(account.pk): [account.generation, "sha256:other", 1]}
    stuck = Process.objects.create(id="boot_stuck", beat_ms=2**60, snapshots=differing)
    try:
        assert "differ" in status()["error"]
    finally:
        stuck.delete()
    generation = account.generation
    account.refresh_from_db()
    assert account.generation > generation
