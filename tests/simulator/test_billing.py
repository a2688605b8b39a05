import json

import httpx
import pytest

from tests.simulator.test_official_clients import HELLO, MODELS
from tests.support.server import eventually

HEADERS = {"authorization": "Bearer sk-test", "anthropic-version": "2023-06-01"}
CHAT = "chat-completions"


@pytest.fixture(scope="module")
def http():
    with httpx.Client(headers=HEADERS, trust_env=False) as client:
        yield client


@pytest.fixture
def post(simulator, http):
    def send(provider, api=CHAT, **fields):
        return http.post(simulator.url(provider, api), json={"model": MODELS[provider], "messages": HELLO, **fields})

    return send


def usages(reply):
    events = [json.loads(line[6:]) for line in reply.text.splitlines() if line.startswith("data: {")]
    return [event["usage"] for event in events if event.get("usage")]


def test_the_bill_is_the_list_price_of_what_was_counted(simulator, post):
    simulator.always(output_tokens=100)
    post("anthropic", "messages", max_tokens=500, messages=[{"role": "user", "content": "x" * 3988}])
    assert simulator.bill_micros == 1000 * 3 + 100 * 15


def test_a_long_prompt_is_billed_at_its_tier(simulator, post):
    simulator.always(input_tokens=10_000, cache_write_tokens=240_000, output_tokens=1000)
    post("anthropic", "messages", model="claude-sim-long", max_tokens=1000)
    assert simulator.bill_micros == 1_882_500


def test_openrouter_reports_what_it_bills(simulator, post):
    simulator.always(input_tokens=86, cache_read_tokens=17_817, output_tokens=100)
    assert post("openrouter").json()["usage"]["cost"] == 0.0071031
    assert simulator.bill_micros == 7104


def test_an_image_counts_the_same_whatever_its_size(post):
    def tokens(size):
        image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * size}}
        return post("openai", messages=[{"role": "user", "content": [image]}]).json()["usage"]["prompt_tokens"]

    assert tokens(10) == tokens(2_000_000) == 1003


@pytest.mark.parametrize(
    ("provider", "field", "produced"),
    [
        ("openai", "max_completion_tokens", 50),
        ("deepseek", "max_tokens", 50),
        ("deepseek", "max_completion_tokens", 128_000),
    ],
)
def test_only_the_cap_field_that_a_provider_honours_caps_it(simulator, post, provider, field, produced):
    simulator.always(fill_cap=True)
    reply = post(provider, **{field: 50}).json()
    assert (reply["usage"]["completion_tokens"], reply["choices"][0]["finish_reason"]) == (produced, "length")


def test_every_choice_is_billed(simulator, post):
    simulator.always(fill_cap=True)
    reply = post("openai", n=3, max_completion_tokens=50).json()
    assert (len(reply["choices"]), reply["usage"]["completion_tokens"]) == (3, 150)


@pytest.mark.parametrize(
    ("provider", "api", "fields"),
    [
        ("openai", CHAT, {"max_tokens": 5}),
        ("openai", CHAT, {"max_completion_tokens": 128_001}),
        ("openai", CHAT, {"tool_choice": "required"}),
        ("openai", CHAT, {"messages": 7}),
        ("openai", CHAT, {"messages": [{"role": "user", "content": "x" * 1_700_000}]}),
        ("openai", "responses", {}),
        ("anthropic", "messages", {}),
        ("anthropic", "messages", {"max_tokens": 2000, "thinking": {"type": "enabled", "budget_tokens": 2000}}),
        ("anthropic", CHAT, {"n": 2}),
        ("google", CHAT, {"store": False}),
        ("deepseek", CHAT, {"model": "nothing"}),
    ],
)
def test_what_a_provider_refuses_is_refused_and_free(simulator, post, provider, api, fields):
    assert post(provider, api, **fields).status_code == 400
    assert simulator.bill_micros == 0


@pytest.mark.parametrize(
    ("provider", "unasked", "asked"), [("openai", 0, 1), ("openrouter", 1, 1), ("deepseek", 1, 1), ("google", 0, 10)]
)
def test_a_stream_has_usage_only_where_that_provider_sends_it(post, provider, unasked, asked):
    assert len(usages(post(provider, stream=True))) == unasked
    assert len(usages(post(provider, stream=True, stream_options={"include_usage": True}))) == asked


def test_geminis_thinking_shows_only_in_the_total(simulator, post):
    simulator.always(input_tokens=36, output_tokens=700, reasoning_tokens=690)
    last = usages(post("google", stream=True, stream_options={"include_usage": True}))[-1]
    assert (last["prompt_tokens"], last["completion_tokens"], last["total_tokens"]) == (36, 10, 736)


def test_messages_cache_up_to_a_breakpoint_that_may_move(simulator, post):
    def turn(letter, **marked):
        return {"role": "user", "content": [{"type": "text", "text": letter * 7988, **marked}]}

    simulator.always(cache=True)
    hour, minutes = {"type": "ephemeral", "ttl": "1h"}, {"type": "ephemeral"}
    post("anthropic", "messages", max_tokens=5, messages=[turn("a", cache_control=hour)])
    post("anthropic", "messages", max_tokens=5, messages=[turn("a"), turn("b", cache_control=minutes), turn("c")])
    first, second = (call.usage for call in simulator.model_calls)
    assert (first.input, first.cache_write_1h) == (0, 2000)
    assert (second.cache_read, second.cache_write, second.input) == (2000, 2000, 2000)


def test_openai_caches_unasked(simulator, post):
    simulator.always(cache=True)
    asked = [{"role": "user", "content": "a" * 7988}]
    details = [post("openai", messages=asked).json()["usage"]["prompt_tokens_details"] for _ in range(2)]
    assert details == [
        {"cached_tokens": 0, "cache_write_tokens": 2000},
        {"cached_tokens": 2000, "cache_write_tokens": 0},
    ]


def test_a_client_that_leaves_is_billed_for_the_whole_answer(simulator, http):
    simulator.always(output_tokens=5000, deltas=500, chunk_delay=0.01)
    body = {"model": "gpt-sim", "messages": HELLO, "stream": True}
    with http.stream("POST", simulator.url("openai", CHAT), json=body) as reply:
        next(reply.iter_raw())
    eventually(lambda: simulator.model_calls[0].client_left)
    assert simulator.bill_micros == 5 * 2 + 5000 * 10
