import asyncio
import os
import pickle
import shutil
import ssl
import subprocess
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import agentbill
import pytest
from agentbill import AgentBillClient, AsyncAgentBillClient

from tests.clients.network import LOSE_ANSWER, Network
from tests.support.models import make_profile
from tests.support.needs import need
from tests.support.server import eventually

RUN = {"agent_id": "researcher", "task_ref": "job", "task_ceiling": 100}


def figures(agent, ref="job"):
    task = agent.task(ref)
    return task["used_units"], task["reserved_units"]


class Awaiting:
    """The async client, each call awaited in an event loop of its own."""

    def __init__(self, *arguments, **options):
        self.client = AsyncAgentBillClient(*arguments, **options)

    def __getattr__(self, name):
        return lambda *arguments, **options: asyncio.run(getattr(self.client, name)(*arguments, **options))


@pytest.fixture(params=[AgentBillClient, Awaiting])
def either(request, agent, network):
    return request.param(agent.key, base_url=network.url)


def test_the_classic_examples_run_as_written(agent, monkeypatch):
    monkeypatch.setenv("AGENTBILL_BASE_URL", agent.url + "/")
    by_hand, later_call, gate, refusal, per_call = (
        path.read_text().replace("agb_your_key", agent.key)
        for path in sorted(Path(__file__).with_name("examples").glob("*.py.txt"))
    )
    names = {"run_agent": lambda: "done", "do_the_work": str.upper}
    exec(by_hand + later_call + gate + "def handler():\n" + textwrap.indent(refusal, "    "), names)
    assert figures(agent, "job-142") == (12, 40)
    answers = [names["handler"]() for _ in range(38)]
    assert answers == [None] * 37 + [{"error": "run job-142 hit its ceiling of 500 units"}]
    exec(per_call, names)
    with pytest.raises(agentbill.CeilingExceededError) as refused:
        names["client"].preflight(agent_id="writer", estimated_units=51)
    assert (refused.value.ceiling, refused.value.estimated_units) == (50, 51)


def test_a_refusal_carries_its_numbers_even_to_another_process(either):
    either.preflight(**RUN, estimated_units=30)
    either.record(agent_id="researcher", task_ref="job", units=25)
    either.preflight(**RUN, estimated_units=40)
    with pytest.raises(agentbill.TaskCeilingExceededError) as refused:
        either.preflight(**RUN, estimated_units=36)
    error = pickle.loads(pickle.dumps(refused.value))
    assert (error.limit, error.settled, error.reserved, error.asked, error.task_remaining_units) == (
        100,
        25,
        40,
        36,
        35,
    )
    assert error.run_url in str(error)


def test_each_failure_has_its_own_exception(client, operator, agent):
    operator.data("PUT", "/customers", {"customerId": "small", "limit": 10})
    with pytest.raises(agentbill.BudgetExhaustedError):
        client.preflight(agent_id="a", customer_id="small", estimated_units=11)
    with pytest.raises(agentbill.BudgetExhaustedError, match="Recorded, but"):
        client.record(agent_id="a", customer_id="small", units=11)
    with pytest.raises(agentbill.TaskCeilingRequiredError):
        client.preflight(agent_id="a", task_ref="new")
    with pytest.raises(agentbill.AgentBillError, match="did you mean task_ceiling"):
        client.preflight(agent_id="a", task_ref="new", task_cieling=5)
    with pytest.raises(agentbill.AuthenticationError):
        AgentBillClient("agb_unknown", base_url=agent.url).preflight(agent_id="a")


def test_a_lost_answer_is_asked_for_again_and_counts_once(either, network, agent, operator):
    network.faults += [LOSE_ANSWER, LOSE_ANSWER]
    approval = either.preflight(**RUN, estimated_units=30)
    assert figures(agent) == (0, 30)
    network.faults += [LOSE_ANSWER, (503, b"")]
    either.record(agent_id="researcher", task_ref="job", units=20, reservation_id=approval.reservation_id)
    assert figures(agent) == (20, 0)
    network.faults += [LOSE_ANSWER]
    lease = either.spawn(profile_id=make_profile(operator)["id"], max_cost_micros=1000)
    assert [task["task_ref"] for task in agent.ok("GET", "/tasks")["tasks"]] == [lease.task_ref, "job"]
    assert network.paths == ["/preflight"] * 3 + ["/events"] * 3 + ["/runs"] * 2
    assert either.close_run(lease.task_ref).closed


def test_nothing_but_true_is_an_approval(client, network):
    hold = {"reservation_id": "r", "reservation_expires_at": "never"}
    for approved in ("true", 1, None, False):
        network.faults.append((200, {"approved": approved, "reason": "a_new_limit", "limit": 7, **hold}))
        with pytest.raises(agentbill.RefusedError) as refused:
            client.preflight(**RUN)
        assert (refused.value.reason, refused.value.limit) == ("a_new_limit", 7)
    approval, elsewhere = {"approved": True, **hold}, {"location": f"{network.url}/elsewhere"}
    for answer in [(200, b"<html>"), (200, [approval]), (201, approval), (307, b"", elsewhere)]:
        network.faults.append(answer)
        with pytest.raises(agentbill.AgentBillError, match="Check its address"):
            client.preflight(**RUN)
    assert network.paths == ["/preflight"] * 8


def test_no_server_means_no_approval(either, network):
    network.is_down = True
    with pytest.raises(agentbill.UnavailableError, match=network.url):
        either.preflight(**RUN)
    assert len(network.paths) == 4


def test_the_key_goes_unencrypted_only_to_this_machine_unless_allowed(monkeypatch):
    """Making a client sends nothing and resolves nothing."""
    assert AgentBillClient(" agb_key\n").settings.base_url == "http://127.0.0.1:8000"
    for url in ("http://localhost:1", "http://[::1]:1", "https://bill.example/prefix"):
        assert AgentBillClient("agb_key", base_url=url).settings.base_url == url
    for url in ("http://bill.example", "http://127.0.0.1.example", "http://localhost@bill.example", "localhost:8000"):
        with pytest.raises(agentbill.ConfigurationError):
            AgentBillClient("agb_key", base_url=url)
    for key in (None, "", "agb_a\nb"):
        with pytest.raises(agentbill.ConfigurationError, match="API key"):
            AgentBillClient(key)
    monkeypatch.setenv("AGENTBILL_ALLOW_HTTP", "1")
    assert "agb_key" not in repr(AgentBillClient("agb_key", base_url="http://bill.example").settings)


def test_plain_http_never_goes_through_a_proxy(agent, network, monkeypatch):
    for name in ("http_proxy", "all_proxy"):
        monkeypatch.setenv(name, network.url)
    monkeypatch.setenv("no_proxy", "")
    assert AgentBillClient(agent.key, base_url=agent.url).preflight(**RUN).approved
    assert network.paths == []


@pytest.mark.parametrize("kind", [AgentBillClient, Awaiting])
def test_https_checks_the_certificate_and_tunnels_through_a_proxy(kind, agent, network, tmp_path, monkeypatch):
    certificate, key = tmp_path / "certificate", tmp_path / "key"
    options = "req -x509 -nodes -newkey ed25519 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    openssl = need(shutil.which("openssl"), "OpenSSL")
    subprocess.run([openssl, *options.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("https_proxy", "")
    with Network(agent.url, tls) as secure:
        with pytest.raises(agentbill.UnavailableError, match="CERTIFICATE_VERIFY_FAILED"):
            kind(agent.key, base_url=secure.url, retries=0).preflight(**RUN)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert kind(agent.key, base_url=secure.url).preflight(**RUN).approved
        monkeypatch.setenv("https_proxy", network.url.replace("//", "//me:pw@"))
        assert kind(agent.key, base_url=secure.url).preflight(**RUN).approved
    assert network.paths == [f"127.0.0.1:{secure.server_port} Basic bWU6cHc="]


def test_any_task_ref_reads_its_own_run(agent):
    with AgentBillClient(agent.key, base_url=agent.url) as client:
        for ref in ("a/b", "a?b#c", "a%41", "é +", "..", "a/../b"):
            client.preflight(agent_id="a", task_ref=ref, task_ceiling=5)
            assert client.get_task(ref).task_ref == ref


@pytest.mark.filterwarnings("ignore:.*fork")
def test_calls_share_a_connection_but_a_fork_gets_its_own(client, network):
    client.preflight(**RUN)
    if not (child := os.fork()):
        try:
            client.preflight(**RUN)
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    client.preflight(**RUN)
    first, forked, second = network.client_ports
    assert first == second != forked


def test_threads_that_share_a_client_stop_at_the_ceiling(agent):
    with AgentBillClient(agent.key, base_url=agent.url) as client, ThreadPoolExecutor(8) as pool:
        work = client.gate(**RUN, estimated_units=10)(lambda: None)
        errors = [future.exception() for future in [pool.submit(work) for _ in range(24)]]
    assert errors.count(None) == 10
    assert {type(error) for error in errors if error} == {agentbill.TaskCeilingExceededError}
    assert figures(agent) == (100, 0)


def test_a_run_can_ask_for_more_and_wait_for_the_answer(either, network, operator):
    either.preflight(**RUN, estimated_units=100)
    network.faults.append(LOSE_ANSWER)
    request = either.request_more("job", amount=50, reason="One more source to read.")
    assert either.wait_for_answer(request, timeout=0).status == "pending"
    with ThreadPoolExecutor() as pool:
        polls = len(network.paths)
        waiting = pool.submit(either.wait_for_answer, request, timeout=60, interval=0.01)
        eventually(lambda: len(network.paths) > polls + 1)
        operator.data("POST", f"/requests/{request.id}/approve")
    assert (waiting.result().status, waiting.result().granted) == ("approved", 50)
    assert either.preflight(**RUN, estimated_units=50).task_remaining_units == 0
