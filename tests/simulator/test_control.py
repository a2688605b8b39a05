import base64
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import msgspec
import pytest

from agentbill_site.simulator.dialects import DIALECTS
from catalog.providers import PROVIDERS
from tests.support.server import COMMAND, eventually

BODY = {"model": "gpt-sim", "messages": [{"role": "user", "content": "Hello"}]}


@pytest.fixture(scope="module")
def http():
    with httpx.Client(headers={"authorization": "Bearer sk-test"}, trust_env=False) as client:
        yield client


@pytest.fixture
def url(simulator):
    return simulator.url("openai", "chat-completions")


def test_it_serves_every_path_of_the_registry():
    for provider in PROVIDERS.values():
        paths = {**provider.paths, "models": provider.models_path, "key": provider.key_check_path}
        assert {api: path for api, path in paths.items() if path}.items() <= DIALECTS[provider.id].paths.items()


@pytest.mark.parametrize(
    ("provider", "api", "status"),
    [
        ("openai", "models", 401),
        ("anthropic", "models", 401),
        ("google", "models", 400),
        ("deepseek", "models", 401),
        ("openrouter", "models", 200),
        ("openrouter", "key", 401),
    ],
)
def test_a_bad_key_gets_that_providers_answer(simulator, http, provider, api, status):
    assert http.get(simulator.url(provider, api), headers={"authorization": "Bearer invalid"}).status_code == status


def test_counted_rules_queue_over_standing_ones(simulator, http, url):
    simulator.always(status=503)
    simulator.always(provider="google", status=418)
    simulator.next(2, status=429)
    simulator.next(status=200)
    assert [http.post(url, json=BODY).status_code for _ in range(4)] == [429, 429, 200, 503]
    assert http.get(simulator.url("openai", "models")).status_code == 200
    assert simulator.billed_calls == 1


def test_a_misspelt_rule_is_refused(simulator):
    with pytest.raises(msgspec.ValidationError, match="output_token"):
        simulator.always(output_token=5)


def test_it_redirects_and_logs_what_it_was_sent(simulator, http, url):
    simulator.next(redirect=simulator.origin("custom"))
    reply = http.post(url, json=BODY)
    assert (reply.status_code, reply.headers["location"]) == (307, simulator.origin("custom"))
    assert [(call.headers["authorization"], call.json) for call in simulator.requests] == [("Bearer sk-test", BODY)]


def test_a_stalled_call_waits_to_be_released(simulator, http, url):
    simulator.next(stall=True)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(http.post, url, json=BODY)
        eventually(lambda: simulator.in_flight)
        assert not waiting.done()
        simulator.release()
        assert waiting.result().status_code == 200


def test_a_cut_stream_ends_as_a_broken_connection(simulator, http, url):
    simulator.next(cut_after=3)
    received = []
    with http.stream("POST", url, json={**BODY, "stream": True}) as reply, pytest.raises(httpx.RemoteProtocolError):
        received.extend(reply.iter_raw())
    assert b"".join(received).count(b"data: ") == 3


def test_bytes_are_replayed_in_the_chunks_asked_for(simulator, http, url):
    simulator.next(replay=b"data: \xff\xfe\n\n", chunk_sizes=[1, 4])
    with http.stream("POST", url, json=BODY) as reply:
        assert list(reply.iter_raw()) == [b"d", b"ata:", b" ", b"\xff\xfe\n\n"]
    assert reply.headers["content-type"] == "text/event-stream"


def test_as_a_process_it_prints_its_origins_and_takes_orders_over_http(http, tmp_path):
    models = tmp_path / "models.json"
    models.write_text('{"data": [{"id": "openai/gpt-sim", "pricing": {"prompt": "0", "completion": "0.001"}}]}')
    with subprocess.Popen([COMMAND, "simulator", "--models", models], stdout=subprocess.PIPE, text=True) as process:
        try:
            origins = process.stdout.readline().strip().removeprefix("AGENTBILL_PROVIDER_ORIGINS=")
            origin = dict(pair.split("=") for pair in origins.split(","))["openai"]
            rules, url = f"{origin}/_simulator/rules", f"{origin}/v1/chat/completions"
            http.post(rules, json={"output_tokens": 7})
            http.post(rules, json={"times": 1, "replay": base64.b64encode(b"[1]").decode()})
            assert http.post(rules, json={"delay": "long"}).status_code == 400
            assert http.post(url, json=BODY).json() == [1]
            http.post(url, json=BODY)
            assert http.get(f"{origin}/_simulator/bill").json()["bill_micros"] == 7000
            assert [call["json"] for call in http.get(f"{origin}/_simulator/requests").json()] == [BODY, BODY]
        finally:
            process.terminate()
    assert process.returncode == 0


def test_the_simulator_and_the_price_arithmetic_need_no_django():
    script = "import sys, agentbill_site.simulator, catalog.prices; sys.exit('django' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
