"""Stopping, pausing, asking for more, loops, and the alerts that they raise."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from accounts.models import OutboxEvent
from catalog.providers import CHAT, MESSAGES
from tests.gateway.calls import MODES, RUN, user
from tests.gateway.test_leases import Lease
from tests.support.models import edit_profile, limits
from tests.support.race import race
from tests.support.server import eventually


def alerts(operator):
    return list(OutboxEvent.objects.filter(account=operator.account).order_by("pk").values_list("kind", flat=True))


def waiting(operator):
    return operator.data("GET", "/requests")["requests"]


def refused_by(response):
    return response.json()["error"]["refused_by"]


def test_stopping_a_parent_refuses_its_descendants_and_ends_their_streams_elsewhere(gateway, simulator, second_server):
    calls = gateway()
    parent = Lease(calls, task_ref="a/b", max_cost_micros=1_000_000)
    child = Lease(calls, Lease(calls, parent))
    simulator.next(stall_after=2)
    with child.http.stream("POST", second_server.url + calls.path, json=calls.body(stream=True)) as response:
        assert calls.operator.data("POST", "/runs/a/b/stop")["state"] == "stopped"
        assert b"Run a/b was stopped" in response.read()
    assert refused_by(child.call()) == refused_by(parent.call()) == "stopped_run"
    assert child.preflight()["reason"] == "task_ceiling_exceeded"
    assert child.http.post("/runs", json={"profile_id": calls.profile["id"]}).status_code == 429
    assert calls.task("a/b")["used_units"] >= simulator.bill_micros
    assert calls.operator.api("POST", f"/runs/{child.ref}/resume").status_code == 409

    calls.operator.data("POST", "/runs/a/b/resume")
    assert child.call().status_code == 200
    assert [event["action"] for event in calls.operator.data("GET", "/audit")["events"][:2]] == [
        "run.resumed",
        "run.stopped",
    ]
    assert alerts(calls.operator) == ["call.unreconciled"]


def test_a_paused_account_refuses_everything_but_still_records(gateway, simulator):
    calls = gateway()
    agent = calls.agent
    simulator.next(stall=True)
    with ThreadPoolExecutor(1) as pool:
        unanswered = pool.submit(calls.call)
        eventually(lambda: simulator.model_calls)
        calls.operator.data("POST", "/account/pause")
        assert unanswered.result().status_code == 402
    assert refused_by(calls.call()) == agent.preflight()["refused_by"] == "paused_account"
    assert agent.ok("GET", "/budget", customer_id="default")["is_blocked"]
    assert agent.record(units=3)["status"] == "recorded"
    assert "All spending has been paused" in calls.operator.http.get("/dashboard/keys").text
    calls.operator.data("POST", "/account/resume")
    assert calls.call().status_code == 200


def test_an_agent_asks_an_operator_approves_and_the_same_run_goes_on(operator, admin_agent):
    admin_agent.preflight(task_ref=RUN, task_ceiling=10, estimated_units=10)
    asked = admin_agent.ok("POST", f"/tasks/{RUN}/requests", {"amount": 5, "reason": "<b>One more page</b>"})
    again = admin_agent.ok("POST", f"/tasks/{RUN}/requests", {"amount": 50, "reason": "<b>Ten more</b>"})
    assert (again["id"], again["status"]) == (asked["id"], "pending")
    assert "&lt;b&gt;Ten more" in operator.http.get("/dashboard/inbox").text
    approval = f"/requests/{asked['id']}/approve"
    assert admin_agent.http.post(f"/dashboard/api/v1{approval}", json={}).status_code == 401

    operator.data("POST", approval, {"amount": 20})
    assert operator.api("POST", approval).status_code == 409
    answer = admin_agent.ok("GET", f"/tasks/{RUN}/requests/{asked['id']}")
    assert (answer["status"], answer["granted"]) == ("approved", 20)
    assert admin_agent.preflight(task_ref=RUN, estimated_units=20)["task_remaining_units"] == 0
    assert alerts(operator) == ["run.more_requested"]


def test_ignored_refusals_raise_one_question_and_one_alert_and_a_denial_stands(operator, agent, server):
    body = {"agent_id": "a", "task_ref": RUN, "task_ceiling": 10, "estimated_units": 35}
    race(agent.key, [(f"{server.url}/preflight", body)] * 300)
    (asked,) = waiting(operator)
    assert (asked["amount"], asked["reason"], alerts(operator)) == (25, None, ["run.at_ceiling"])
    operator.data("POST", f"/requests/{asked['id']}/deny")
    agent.preflight(**body)
    assert not waiting(operator)

    operator.data("PUT", f"/run-ceilings/{RUN}", {"ceiling": 20})
    agent.preflight(**body)
    assert len(waiting(operator)) == 1
    operator.data("PUT", f"/run-ceilings/{RUN}", {"ceiling": 35})
    assert not waiting(operator)


@pytest.mark.parametrize(
    ("ceiling", "profile_limits", "limit"),
    [
        (3000, limits(3000), "run"),
        (5_000_000, limits(3000), "run_cost"),
        (5_000_000, limits(output_tokens=150), "run_output"),
    ],
)
def test_an_approval_raises_whichever_limit_refused(gateway, simulator, ceiling, profile_limits, limit):
    simulator.always(fill_cap=True)
    calls = gateway(ceiling=ceiling, limits=profile_limits)
    assert (calls.call().status_code, refused_by(calls.call())) == (200, limit)
    (asked,) = waiting(calls.operator)
    calls.operator.data("POST", f"/requests/{asked['id']}/approve")
    assert calls.call().status_code == 200
    other = {"x-agentbill-task": "other"}
    assert [calls.call(headers=other).status_code for _ in range(2)] == [200, 402]


@pytest.mark.parametrize(("answer", "status"), [("approve", 200), ("deny", 402)])
def test_a_key_can_wait_at_the_ceiling_for_the_answer(gateway, answer, status):
    calls = gateway()
    patient = calls.operator.agent(waitSeconds=60, defaultRunCeilingMicros=1000)
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(patient.http.post, calls.path, json=calls.body())
        (asked,) = eventually(lambda: waiting(calls.operator))
        assert not call.done()
        calls.operator.data("POST", f"/requests/{asked['id']}/{answer}")
    assert call.result().status_code == status


def tool_turn(mode, turn, result):
    call_id, arguments = f"call_{turn}", {"path": "status.txt"}
    if mode == MESSAGES:
        use = {"type": "tool_use", "id": call_id, "name": "look", "input": arguments}
        answer = {"type": "tool_result", "tool_use_id": call_id, "content": result}
        return [{"role": "assistant", "content": [{"type": "text", "text": f"Try {turn}"}, use]}, user([answer])]
    function = {"name": "look", "arguments": json.dumps(arguments)}
    if mode == CHAT:
        use = {"role": "assistant", "tool_calls": [{"id": call_id, "type": "function", "function": function}]}
        return [use, {"role": "tool", "tool_call_id": call_id, "content": result}]
    answer = {"type": "function_call_output", "call_id": call_id, "output": f"Wall time: 0.{turn} seconds\n{result}"}
    return [{"type": "function_call", "call_id": call_id, **function}, answer]


def history(mode, results):
    return [user("Go"), *(item for turn, result in enumerate(results) for item in tool_turn(mode, turn, result))]


@pytest.mark.parametrize("mode", MODES)
def test_a_repeating_tool_call_alerts_at_10_and_pauses_at_30_but_polling_does_not(gateway, mode):
    calls = gateway(mode)
    assert calls.call(history(mode, [f"{n}% done" for n in range(40)])).status_code == 200
    assert calls.call(history(mode, ["same"] * 9)).status_code == 200
    assert alerts(calls.operator) == []
    assert {calls.call(history(mode, ["same"] * turns)).status_code for turns in range(10, 30)} == {200}
    assert alerts(calls.operator) == ["run.loop"]
    assert refused_by(calls.call(history(mode, ["same"] * 30))) == refused_by(calls.call()) == "looping_run"

    calls.operator.data("POST", f"/runs/{RUN}/resume")
    assert [calls.call(history(mode, ["same"] * turns)).status_code for turns in (30, 59, 60)] == [200, 200, 402]


def test_a_profile_sets_its_own_loop_thresholds_and_an_alternating_loop_is_caught(gateway):
    calls = gateway(loopAlertRepeats=0, loopPauseRepeats=0)
    assert calls.call(history(MESSAGES, ["same"] * 40)).status_code == 200
    edit_profile(calls.operator, calls.profile, loopPauseRepeats=3)
    assert refused_by(calls.call(history(MESSAGES, ["this", "that"] * 3))) == "looping_run"


def test_each_threshold_alerts_once_from_any_process(operator, agent, server, second_server):
    operator.data("PUT", "/model-spend/policies", {"period": "day", "limitMicros": 1_000_000, "warnPercent": 50})
    body = {"agent_id": "a", "task_ref": RUN, "task_ceiling_usd": 1.2, "estimated_usd": 0.1}
    race(agent.key, [(f"{node.url}/preflight", body) for node in (server, second_server)] * 20)
    assert alerts(operator) == ["policy.warning", "policy.exceeded"]
    for _ in range(13):
        agent.record(event_type="a", task_ref=RUN)
    for units in (10, 10, 10, 10, 10, 99, 99):
        agent.ok("POST", "/step", {"agent_id": "a", "step_name": "search", "units": units})
    assert alerts(operator)[2:] == ["run.near_ceiling", "call.overrun", "run.at_ceiling", "step.anomaly"]


def test_a_key_that_the_provider_starts_rejecting_alerts_once(gateway, simulator):
    simulator.always(reject_key=True)
    calls = gateway()
    assert {calls.call().status_code for _ in range(5)} == {401}
    assert eventually(lambda: alerts(calls.operator)) == ["credential.failing"]
