"""What a call is charged, from simulated and from recorded answers."""

import json
import math
import random
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from catalog.providers import CHAT, MESSAGES
from gateway.families import FAMILIES
from gateway.reading import StreamReader
from gateway.redaction import StreamRedactor
from tests.gateway.calls import MODES
from tests.support.models import pricing
from tests.support.needs import DATA, recorded
from tests.support.postgres import free_port
from tests.support.race import race
from tests.support.server import eventually

TIERED = pricing(3, 15, 0.30, 3.75, tiers=[pricing(6, 22.5, 0.60, 7.5, minPromptTokens=200_000)])
INDEX = DATA / "recordings" / "index.json"
RECORDINGS = next(v for v in json.loads(INDEX.read_text()).values() if isinstance(v, list)) if INDEX.exists() else []


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("mode", MODES)
def test_cached_tokens_cost_the_same_in_every_api(gateway, simulator, mode, stream):
    simulator.always(input_tokens=86, cache_read_tokens=17_817, output_tokens=100, chunk_sizes=[7, 1, 13])
    calls = gateway(mode)
    calls.call(stream=stream)
    assert calls.task()["used_units"] == 7104


def test_cached_tokens_count_toward_the_tier_and_an_overrun_is_recorded(gateway, simulator):
    simulator.always(input_tokens=10_000, cache_write_tokens=240_000, output_tokens=1000)
    calls = gateway(model="claude-sim-long", pricing=TIERED, ceiling=1_000_000)
    calls.call(cap=1000)
    assert (calls.task()["used_units"], calls.task()["exceeded"]) == (1_882_500, True)
    assert calls.agent.ok("GET", "/decisions")["overrun_total"] == 1


def answer_with(simulator, usage):
    simulator.next(status=200, body={"choices": [{"message": {"content": "Hi"}}], "usage": usage})


def test_reasoning_that_shows_only_in_the_total_is_charged(gateway, simulator):
    answer_with(simulator, {"prompt_tokens": 36, "completion_tokens": 10, "total_tokens": 736})
    calls = gateway(CHAT)
    calls.call(cap=1000)
    assert calls.task()["used_units"] == 10_608


@pytest.mark.parametrize(
    "usage",
    [
        None,
        {"prompt_tokens": 5},
        {"prompt_tokens": 0, "completion_tokens": 0},
        {"prompt_tokens": 5, "completion_tokens": -1},
        {"prompt_tokens": "5", "completion_tokens": 1},
    ],
)
def test_an_answer_without_a_usable_report_stays_at_its_full_hold(gateway, simulator, usage):
    answer_with(simulator, usage)
    calls = gateway(CHAT)
    assert calls.call().status_code == 200
    assert calls.task()["unreconciled_units"] == calls.calls().get().held > 0


def test_only_a_typed_zero_is_free(gateway):
    calls = gateway(pricing=pricing(0, 0), ceiling=1)
    assert calls.call().status_code == 200
    assert (calls.task()["used_units"], calls.calls().get().state) == (0, "settled")


@pytest.mark.parametrize(
    ("rule", "state"),
    [
        *(({"status": status}, "released") for status in (400, 401, 429, 503, 529)),
        *(({"status": status}, "unreconciled") for status in (500, 502, 504)),
        ({"error_after": 0}, "released"),
        ({"error_after": 6}, "unreconciled"),
        ({"cut_after": 6}, "unreconciled"),
    ],
    ids=str,
)
def test_failures_are_free_only_when_nothing_can_have_been_billed(gateway, simulator, rule, state):
    simulator.always(output_tokens=80, **rule)
    for mode in MODES:
        calls = gateway(mode)
        response = calls.call(stream=True)
        assert response.status_code == rule.get("status", 200)
        assert "error" in response.text
        assert calls.calls().last().state == state, mode


def test_a_running_total_is_not_final_when_the_stream_is_cut(gateway, simulator):
    simulator.always(output_tokens=80, cut_after=4)
    calls = gateway(CHAT, provider="google", model="gemini-sim", pricing=pricing(1, 4))
    assert "completion_tokens" in calls.call(stream=True).text
    assert calls.task()["unreconciled_units"] >= simulator.bill_micros


def test_a_client_that_leaves_is_charged_the_providers_bill(gateway, simulator):
    simulator.always(fill_cap=True, deltas=20, chunk_delay=0.06)
    calls = gateway()
    with calls.http.stream("POST", calls.url, json=calls.body(stream=True)) as response:
        next(response.iter_raw())
    assert calls.task()["used_units"] == simulator.bill_micros
    assert calls.calls().get().details["client_left"]


def test_of_200_mixed_calls_only_the_successes_cost(gateway, simulator, start_server):
    closed = f"http://127.0.0.1:{free_port()}"
    origins = simulator.env["AGENTBILL_PROVIDER_ORIGINS"].replace(simulator.origin("openai"), closed)
    node = start_server("--no-jobs", AGENTBILL_PROVIDER_ORIGINS=origins)
    calls, unreachable = gateway(CHAT), gateway(CHAT, provider="openai")
    simulator.always(contains="bad", status=400)
    simulator.always(contains="busy", status=429)
    bodies = [calls.body("bad"), calls.body("busy"), unreachable.body(), calls.body()] * 50
    statuses = [status for status, _ in race(calls.agent.key, [(node.url + calls.path, body) for body in bodies])]
    assert statuses == [400, 429, 502, 200] * 50
    (task,) = calls.agent.ok("GET", "/tasks")["tasks"]
    assert (task["used_units"], task["reserved_units"], task["unreconciled_units"]) == (simulator.bill_micros, 0, 0)


def labelled_cost(label):
    """At 3 / 15 / 0.30 / 3.75, and 6 for a one-hour write, by the labels alone."""
    tokens, hour = label["tokens"], label.get("cache_write_1h", 0)
    prices = {"uncached_input": 3, "cache_read": Decimal("0.3"), "cache_write": Decimal("3.75"), "output": 15}
    cost = math.ceil(sum(tokens[kind] * price for kind, price in prices.items()) + hour * Decimal("2.25"))
    if "provider_reported_cost" in label:
        return max(cost, math.ceil(Decimal(label["provider_reported_cost"]) * 10**6))
    return cost + 10_000 * label.get("web_search_requests", 0)


@pytest.mark.parametrize("mode", MODES)
def test_every_recording_reaches_the_client_intact_and_is_charged_as_labelled(gateway, simulator, mode):
    recorded("recordings")
    calls, sizes = gateway(mode), random.Random(1)
    for label in (label for label in RECORDINGS if label["api"] == mode):
        body = recorded(f"recordings/{label['file']}").read_bytes()
        content_type = {"content-type": "text/event-stream" if label["stream"] else "application/json"}
        chunk_sizes = [sizes.randint(1, 300) for _ in range(20)]
        simulator.next(replay=body, status=label["http_status"], headers=content_type, chunk_sizes=chunk_sizes)
        response = calls.call(stream=label["stream"])
        assert (response.status_code, response.content) == (label["http_status"], body), label["file"]

        call = calls.calls().last()
        if tokens := label.get("tokens"):
            counted = (call.input, call.cache_read, call.cache_write + call.cache_write_1h, call.output)
            assert counted == tuple(tokens.values()), label["file"]
            assert (call.state, call.charged) == ("settled", labelled_cost(label)), label["file"]
        else:
            expected = ("unreconciled", call.held) if label["outcome"] == "success" else ("released", 0)
            assert (call.state, call.charged) == expected, label["file"]


def read_in_pieces(mode, body, sizes):
    meter, at = FAMILIES[mode].meter(), 0
    reader = StreamReader(meter)
    for size in sizes * len(body):
        reader.feed(body[at : at + size], is_last=at + size >= len(body))
        if (at := at + size) >= len(body):
            break
    return meter.usage, meter.has_output


@given(sizes=st.lists(st.integers(1, 400), min_size=1, max_size=4), data=st.data())
def test_read_boundaries_and_line_endings_never_change_what_is_read(sizes, data):
    recorded("recordings")
    label = data.draw(st.sampled_from([label for label in RECORDINGS if label["stream"]]))
    body = recorded(f"recordings/{label['file']}").read_bytes()
    whole = read_in_pieces(label["api"], body, [len(body)])
    assert read_in_pieces(label["api"], body, sizes) == whole
    assert read_in_pieces(label["api"], body.replace(b"\n", b"\r\n"), sizes) == whole


@given(cuts=st.lists(st.integers(1, 40), min_size=1, max_size=5))
def test_a_key_is_redacted_wherever_a_stream_is_cut(cuts):
    key, passed = "sk-sk-secret-key-0123", b""
    text, redactor = f"sk-sk said sk-{key}, then {key}{key} sk-s".encode(), StreamRedactor(key)
    for size in cuts * len(text):
        chunk, text = text[:size], text[size:]
        passed += redactor.feed(chunk, is_last=not text)
    assert passed == b"sk-sk said sk-[redacted], then [redacted][redacted] sk-s"


def test_an_operator_corrects_a_wrong_or_unknown_charge(gateway, simulator):
    calls = gateway(MESSAGES)
    calls.call()
    simulator.next(status=500)
    calls.call()
    for call, micros in zip(calls.calls(), (7, 0), strict=True):
        calls.operator.data("POST", f"/calls/{call.pk}/correction", {"charged": micros, "reason": "Per the invoice"})
    task = eventually(calls.task)
    assert (task["used_units"], task["unreconciled_units"], task["breakdown"]["units"]) == (7, 0, 7)
    assert calls.agent.ok("GET", "/usage")["total_charged_usd"] == 0.000007
    event = calls.operator.data("GET", "/audit")["events"][0]
    assert (event["action"], event["details"]["reason"]) == ("call.corrected", "Per the invoice")
