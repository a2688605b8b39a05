"""Judged by the simulator's own bill: nothing past the ceiling, and no money stranded below it."""

import asyncio
import base64
import contextlib
import random
from concurrent.futures import ThreadPoolExecutor

import aiohttp
import httpx
import pytest

from budgets.ledger.check import differences
from budgets.models import Decision
from catalog.providers import CHAT, MESSAGES
from tests.gateway.calls import MODES, RUN, user
from tests.support.models import limits, pricing
from tests.support.race import race
from tests.support.server import eventually

# 4 prompt tokens and 1,000 of output.
CALL_MICROS = 15_015


def burst(agent, urls, body, *, leave=False):
    """Sends them all at once and gives the statuses. With `leave`, each client hangs up after its first bytes."""

    async def call(session, url):
        with contextlib.suppress(aiohttp.ClientError):
            async with session.post(url, json=body) as response:
                await (response.content.readany() if leave else response.read())
                response.close()
                return response.status

    async def call_all():
        headers = {"Authorization": f"Bearer {agent.key}", "x-agentbill-task": RUN}
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), headers=headers) as session:
            return await asyncio.gather(*(call(session, url) for url in urls))

    return asyncio.run(call_all())


@pytest.mark.parametrize("leave", [False, True], ids=["patient", "disconnecting"])
@pytest.mark.parametrize("mode", MODES)
def test_200_calls_on_a_run_worth_10(gateway, simulator, server, second_server, mode, leave):
    simulator.always(fill_cap=True, chunk_delay=0.02)
    calls = gateway(mode, ceiling=10 * CALL_MICROS)
    urls = [node.url + calls.path for node in (server, second_server)] * 100
    statuses = burst(calls.agent, urls, calls.body(cap=1000, stream=True), leave=leave)
    assert (statuses.count(200), statuses.count(402)) == (10, 190)
    assert calls.task()["used_units"] == simulator.bill_micros <= 10 * CALL_MICROS


def test_sigkill_in_mid_stream_leaves_only_those_calls_unreconciled(gateway, simulator, start_server):
    calls = gateway(ceiling=10 * CALL_MICROS)
    simulator.always(fill_cap=True)
    node = start_server("--no-jobs", **simulator.env)
    assert calls.call(cap=1000, url=node.url + calls.path).status_code == 200
    simulator.next(4, stall_after=3)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(burst, calls.agent, [node.url + calls.path] * 4, calls.body(cap=1000, stream=True))
        eventually(lambda: simulator.billed_calls == 5)
        node.kill()
    node.start()

    task = calls.task()
    assert [call.state for call in calls.calls()] == ["settled"] + ["unreconciled"] * 4
    assert task["used_units"] >= simulator.bill_micros
    assert burst(calls.agent, [node.url + calls.path] * 200, calls.body(cap=1000)).count(200) == 5
    assert simulator.bill_micros <= calls.task()["used_units"] <= 10 * CALL_MICROS
    assert not list(differences(calls.operator.account.pk))


def test_sigterm_lets_a_stream_finish_and_records_every_call(gateway, simulator, start_server):
    calls, node = gateway(), start_server("--no-jobs", **simulator.env)
    assert burst(calls.agent, [node.url + calls.path] * 100, calls.body()) == [200] * 100
    simulator.next(chunk_delay=0.2)
    with calls.http.stream("POST", node.url + calls.path, json=calls.body(stream=True)) as response:
        node.process.terminate()
        assert b"message_stop" in response.read()
    assert node.stop() == 0
    assert [call.state for call in calls.calls()] == ["settled"] * 101
    assert calls.task()["used_units"] == simulator.bill_micros


def words(size, seed):
    return "".join(random.Random(seed).choices("abcdefghijk    ", k=size))


def with_moving_cache_mark(conversation):
    marked = {"type": "text", "text": conversation[-1]["content"], "cache_control": {"type": "ephemeral"}}
    return [*conversation[:-1], user([marked])]


@pytest.mark.parametrize(
    ("mode", "cached", "turn_bytes"),
    [(MESSAGES, False, 20_000), (MESSAGES, True, 60_000), (CHAT, True, 6000), ("responses", False, 20_000)],
)
def test_a_growing_conversation_is_refused_only_when_the_money_is_nearly_gone(
    gateway, simulator, server, second_server, mode, cached, turn_bytes
):
    simulator.always(output_tokens=300, cache=cached)
    calls = gateway(mode, ceiling=1_500_000 if cached else 5_000_000)
    conversation = [user(words(190_000, 0))]
    for turn in range(200):
        # Each process sees only some of the turns.
        url = (server, server, second_server)[turn % 3].url + calls.path
        response = calls.call(with_moving_cache_mark(conversation) if cached else conversation, 128_000, url=url)
        if response.status_code != 200:
            break
        conversation += [{"role": "assistant", "content": words(1200, turn)}, user(words(turn_bytes, -turn))]

    next_prompt_tokens = sum(len(message["content"]) for message in conversation) // 4
    assert response.status_code == 402
    assert next_prompt_tokens > 50_000
    assert calls.task()["used_units"] == simulator.bill_micros
    assert 0 <= calls.task()["ceiling_units"] - simulator.bill_micros < 1.5 * 3 * next_prompt_tokens


def test_eight_first_turns_in_parallel_all_get_a_full_answer(gateway, simulator):
    simulator.always(stall=True)
    calls = gateway()
    with ThreadPoolExecutor(8) as pool:
        turns = [pool.submit(calls.call, with_moving_cache_mark([user(words(50_000, n))]), 128_000) for n in range(8)]
        eventually(lambda: len(simulator.model_calls) == 8)
        simulator.release()
    assert [turn.result().status_code for turn in turns] == [200] * 8
    assert min(call.json["max_tokens"] for call in simulator.model_calls) >= 8192


def test_a_screenshot_counts_as_an_image_not_as_its_bytes(gateway, simulator):
    data = base64.b64encode(random.Random(0).randbytes(1_000_000)).decode()
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}}
    calls, conversation = gateway(), [user([{"type": "tool_result", "tool_use_id": "a", "content": [image]}])]
    for _ in range(3):
        assert calls.call(conversation, 100).status_code == 200
        conversation += [{"role": "assistant", "content": "I see."}, user("And now?")]
    assert all(call.charged <= call.held < 20_000 for call in calls.calls())
    assert calls.call(conversation, 128_000).status_code == 200


def test_five_huge_prompts_at_once_cannot_cross_a_small_ceiling(gateway, simulator):
    tier = pricing(6, 22.5, 0.6, 7.5, minPromptTokens=200_000)
    calls = gateway(ceiling=2_000_000, model="claude-sim-long", pricing=pricing(3, 15, 0.3, 3.75, tiers=[tier]))
    burst(calls.agent, [calls.url] * 5, calls.body(words(1_200_000, 0)))
    assert simulator.billed_calls <= 1


@pytest.mark.parametrize("cap", [64_000, None])
def test_with_five_cents_left_the_cap_is_lowered_and_a_header_says_so(gateway, simulator, cap):
    simulator.always(fill_cap=True)
    response = gateway(CHAT, ceiling=50_000).call(cap=cap)
    assert 3000 < int(response.headers["x-agentbill-output-cap"]) == simulator.model_calls[0].json["max_tokens"]
    assert int(response.headers["x-agentbill-remaining-micros"]) == 50_000 - simulator.bill_micros >= 0


def test_n_multiplies_the_output(gateway, simulator):
    simulator.always(fill_cap=True)
    calls = gateway(CHAT, provider="openai", pricing=pricing(2, 10), ceiling=50_000)
    assert calls.call(cap=4000, n=8).status_code == 200
    assert 45_000 < calls.task()["used_units"] == simulator.bill_micros <= 50_000


def test_a_call_waits_for_one_in_flight_rather_than_be_cut_short(gateway, simulator):
    calls = gateway(ceiling=200_000)
    simulator.next(stall=True)
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(calls.call, cap=8192)
        eventually(lambda: simulator.model_calls)
        second = pool.submit(calls.call, cap=8192)
        with pytest.raises(httpx.ReadTimeout):
            calls.http.post(calls.url, json=calls.body("This one gives up.", 8192), timeout=0.5)
        assert len(simulator.model_calls) == 1
        eventually(lambda: not second.done() and calls.agent.task(RUN))
        simulator.release()
    assert first.result().status_code == second.result().status_code == 200
    assert [call.json["max_tokens"] for call in simulator.model_calls] == [8192, 8192]


def test_a_wait_that_does_not_end_gives_a_retryable_429(gateway, simulator):
    calls = gateway(ceiling=200_000)
    calls.agent.preflight(task_ref=RUN, task_ceiling_usd=0.2, estimated_usd=0.19)
    response = calls.call(cap=8192)
    assert (response.status_code, response.headers["x-should-retry"]) == (429, "true")
    assert not simulator.requests


@pytest.mark.parametrize(
    ("profile_limits", "refused_by"),
    [
        (limits(cost_micros=20_000), "run_cost"),
        (limits(input_tokens=900), "run_input"),
        (limits(output_tokens=1300), "run_output"),
    ],
)
def test_the_profiles_limits_hold_per_run(gateway, simulator, profile_limits, refused_by):
    simulator.always(fill_cap=True)
    calls = gateway(limits=profile_limits)
    responses = [calls.call(words(400, n), 500) for n in range(8)]
    assert (responses[0].status_code, responses[-1].status_code) == (200, 402)
    assert responses[-1].json()["error"]["refused_by"] == refused_by
    assert simulator.bill_micros <= profile_limits["maxCostMicros"]
    assert sum(call.usage.prompt for call in simulator.model_calls) <= profile_limits["maxInputTokens"]
    assert sum(call.usage.output for call in simulator.model_calls) <= profile_limits["maxOutputTokens"]
    assert calls.call(headers={"x-agentbill-task": "another"}).status_code == 200


def test_ignored_refusals_reach_no_provider_and_make_one_row(gateway, simulator):
    calls = gateway(ceiling=1)
    assert {status for status, _ in race(calls.agent.key, [(calls.url, calls.body())] * 1000)} == {402}
    assert not simulator.requests
    assert Decision.of(calls.operator.account.pk).get().count == 1000


def test_model_calls_and_tool_costs_share_one_ceiling(gateway):
    calls = gateway(ceiling=100_000)
    assert calls.call().status_code == 200
    left = calls.task()["remaining_units"]
    assert not calls.agent.preflight(task_ref=RUN, unit="usd", estimated_units=left + 1)["approved"]
    calls.agent.preflight(task_ref=RUN, unit="usd", estimated_units=left)
    calls.agent.record(task_ref=RUN)
    assert calls.call().status_code == 402
    calls.agent.preflight(task_ref="in-units", task_ceiling=5)
    assert calls.call(headers={"x-agentbill-task": "in-units"}).json()["error"]["code"] == "task_unit_mismatch"


def test_a_call_that_waited_is_bounded_anew_by_what_was_counted_meanwhile(gateway, simulator):
    simulator.next(stall=True, output_tokens=4000)
    calls, prompt = gateway(CHAT, ceiling=700_000), words(180_000, 0)
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(calls.call, prompt, 8192)
        eventually(lambda: simulator.model_calls)
        second = pool.submit(calls.call, prompt, 8192)
        with pytest.raises(TimeoutError):
            second.result(timeout=0.3)
        simulator.release()
    assert first.result().status_code == second.result().status_code == 200
