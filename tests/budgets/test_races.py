"""The ceiling holds however many calls race, in however many processes, and whatever crashes."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from budgets.ledger.check import differences
from budgets.models import Budget, Call, Decision, Run
from tests.support.clients import Agent
from tests.support.race import race
from tests.support.server import Server, eventually


@pytest.fixture(scope="module")
def second_server(server):
    second = Server("--no-jobs").start()
    yield second
    second.stop()


@pytest.fixture
def preflight_race(server, second_server, agent):
    """Spreads the calls over two server processes."""

    def run(count, **body):
        urls = [f"{(server, second_server)[n % 2].url}/preflight" for n in range(count)]
        answers = race(agent.key, [(url, {"agent_id": "researcher", **body}) for url in urls])
        assert {status for status, _ in answers} == {200}
        return [answer for _, answer in answers]

    return run


@pytest.mark.parametrize(("calls", "ceiling"), [(200, 1000), (50, 500)])
def test_racing_preflights_approve_exactly_what_fits(preflight_race, agent, calls, ceiling):
    answers = preflight_race(calls, task_ref="job", task_ceiling=ceiling, estimated_units=100)
    assert sum(answer["approved"] for answer in answers) == ceiling // 100
    assert agent.task("job")["reserved_units"] == ceiling


def test_first_calls_at_once_make_one_run_and_one_customer(preflight_race, operator):
    answers = preflight_race(20, task_ref="new", task_ceiling=30, customer_id="acme", estimated_units=10)
    assert sum(answer["approved"] for answer in answers) == 3
    assert Run.of(operator.account.pk).count() == 1
    assert Budget.of(operator.account.pk).filter(scope="customer").get().reserved == 30


def test_one_idempotency_key_at_once_takes_one_hold(preflight_race, agent):
    answers = preflight_race(20, task_ref="job", task_ceiling=500, estimated_units=10, idempotency_key="once")
    assert len({answer["reservation_id"] for answer in answers}) == 1
    assert agent.task("job")["reserved_units"] == 10


def test_a_hold_settled_twice_at_once_counts_once(server, second_server, agent):
    hold = agent.preflight(task_ref="job", task_ceiling=500, estimated_units=40)
    event = agent.event(task_ref="job", units=12, reservation_id=hold["reservation_id"])
    answers = race(agent.key, [(f"{node.url}/events", event) for node in (server, second_server)])
    assert sorted(answer["status"] for _, answer in answers) == ["duplicate_ignored", "recorded"]
    assert (agent.task("job")["used_units"], agent.task("job")["reserved_units"]) == (12, 0)


def test_a_revoked_key_fails_its_next_call_in_every_process(second_server, operator, agent):
    elsewhere = Agent(second_server.url, agent.key)
    assert agent.preflight()["approved"] and elsewhere.preflight()["approved"]
    operator.data("DELETE", f"/api-keys/{agent.key_id}")
    assert agent.http.get("/tasks").json()["error"] == "key_revoked"
    assert elsewhere.http.post("/preflight", json={"agent_id": 5}).json()["error"] == "key_revoked"
    assert elsewhere.http.post("/preflight", json={"agent_id": "a"}).status_code == 401


def test_ignored_refusals_make_one_row_and_leave_other_runs_alone(server, agent, operator):
    body = {"agent_id": "stubborn", "task_ref": "spent", "task_ceiling": 1, "estimated_units": 2}
    answers = race(agent.key, [(f"{server.url}/preflight", body)] * 10_000)
    assert {(status, answer["approved"]) for status, answer in answers} == {(200, False)}
    assert Decision.of(operator.account.pk).get().count == agent.ok("GET", "/decisions")["blocked_total"] == 10_000
    assert not Call.of(operator.account.pk).exists()
    assert agent.preflight(task_ref="other", task_ceiling=1)["approved"]


def hammer(url, key, answered, stop):
    """Holds and records without pause, noting every call that was answered."""
    agent = Agent(url, key, key_id=f"thread-{threading.get_ident()}")
    try:
        while not stop.is_set():
            hold = agent.preflight(task_ref="job", task_ceiling=10**9, estimated_units=5)["reservation_id"]
            answered[hold] = "held"
            agent.record(task_ref="job", units=3, reservation_id=hold)
            answered[hold] = "settled"
    except httpx.TransportError:
        return


def test_every_answered_hold_and_record_survives_sigkill(start_server, agent, operator):
    node = start_server("--no-jobs")
    answered = {Agent(node.url, agent.key).preflight(task_ref="job", task_ceiling=10**9)["reservation_id"]: "held"}
    with ThreadPoolExecutor(8) as pool:
        threads = [pool.submit(hammer, node.url, agent.key, answered, threading.Event()) for _ in range(8)]
        eventually(lambda: len(answered) > 200)
        node.kill()
    assert [thread.result() for thread in threads] == [None] * 8

    task = Agent(node.start().url, agent.key).task("job")
    stored = dict(Call.of(operator.account.pk).values_list("reservation_id", "state"))
    assert all(stored[hold] in (state, "settled") for hold, state in answered.items())
    assert task["used_units"] == 3 * list(stored.values()).count("settled")
    assert task["reserved_units"] >= 1
    assert not list(differences(operator.account.pk))


def test_a_key_is_revoked_while_preflights_saturate_both_servers(server, second_server, operator):
    busy, victims = operator.agent(), [operator.agent() for _ in range(8)]
    body = {"agent_id": "busy", "task_ref": "hot", "task_ceiling": 10**9}
    calls = [(f"{node.url}/preflight", body) for node in (server, second_server)] * 500
    stop = threading.Event()

    def saturate():
        while not stop.is_set():
            assert {status for status, _ in race(busy.key, calls)} == {200}

    with ThreadPoolExecutor(2) as pool:
        floods = [pool.submit(saturate) for _ in range(2)]
        try:
            eventually(lambda: Call.of(operator.account.pk).count() > 500)
            # A starved write would come back as a 503.
            statuses = [operator.http.post(f"/dashboard/keys/{victim.key_id}/revoke").status_code for victim in victims]
        finally:
            stop.set()
    assert [flood.result() for flood in floods] == [None, None]
    assert statuses == [302] * 8
    assert {victim.http.get("/tasks").json()["error"] for victim in victims} == {"key_revoked"}


def test_killing_only_the_supervisor_frees_the_port(start_server):
    node = start_server("--no-jobs")
    os.kill(node.process.pid, signal.SIGKILL)

    def is_gone():
        try:
            httpx.get(f"{node.url}/health", verify=False)
        except httpx.ConnectError:
            return True
        except httpx.TransportError:
            return False

    assert eventually(is_gone)
