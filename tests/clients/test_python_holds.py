import asyncio
import subprocess
import sys

import agentbill
import anyio
import pytest
from agentbill import AsyncAgentBillClient

from tests.clients.network import STALL
from tests.clients.test_python_client import RUN, figures
from tests.support.models import make_profile
from tests.support.server import eventually

CALL = {**RUN, "estimated_units": 30}


def test_a_gate_charges_the_real_cost_and_nothing_for_a_failure(client, agent):
    @client.gate(**CALL, cost=len)
    def shout(text):
        assert figures(agent)[1] == 30
        return text.upper()

    assert shout("seven!!") == "SEVEN!!"
    with pytest.raises(AttributeError):
        shout(None)
    assert figures(agent) == (7, 0)


def test_a_refused_function_does_not_run(client):
    with pytest.raises(agentbill.TaskCeilingExceededError):
        client.gate(**RUN, estimated_units=101)(pytest.fail)("it ran")


@pytest.mark.parametrize("cost", [lambda result: 1 / 0, lambda result: 1.5, lambda result: None, lambda _: {"unit": 1}])
def test_an_unreadable_cost_charges_the_estimate_and_keeps_the_result(client, agent, caplog, cost):
    assert client.gate(**CALL, cost=cost)(lambda: "result")() == "result"
    assert figures(agent) == (30, 0)
    assert "its estimate is charged" in caplog.text


def test_a_stated_cost_is_charged_even_if_the_block_then_fails(client, agent):
    with pytest.raises(KeyboardInterrupt), client.hold(**CALL) as hold:
        hold.charge(12)
        raise KeyboardInterrupt
    assert hold.recorded.task_used_units == 12
    with pytest.raises(ValueError, match="whole number"), client.hold(**CALL) as hold:
        hold.charge(-1)
    assert figures(agent) == (42, 0)


def test_a_dollar_run_is_charged_the_price_of_the_tokens_or_else_the_estimate(client, operator, agent):
    make_profile(operator, model="test-model")
    call = {"agent_id": "a", "task_ref": "job", "task_ceiling_usd": 5, "estimated_usd": 0.5}
    usage = {"provider": "openai", "model": "test-model", "tokens": {"input": 1000, "output": 100}}
    client.gate(**call, cost=lambda result: {"metadata": result})(lambda: usage)()
    assert figures(agent) == (4500, 0)
    with client.hold(**call):
        pass
    assert figures(agent) == (504_500, 0)
    with client.hold(**call) as hold:
        hold.charge(cost_usd=0.0000301)
    assert figures(agent) == (504_531, 0)


def test_an_async_function_is_recorded_after_it_has_run(client, agent):
    async def work():
        await asyncio.sleep(0)
        return figures(agent)

    gate = client.gate(**CALL)
    assert asyncio.run(gate(work)()) == (0, 30)
    assert asyncio.run(gate(lambda: work())()) == (30, 30)
    assert figures(agent) == (60, 0)
    with pytest.raises(TypeError, match="generator"):
        gate(lambda: (yield))


def test_cancellation_at_any_point_strands_no_hold_and_loses_no_charge(agent, network):
    async def cancelled(work, once):
        task = asyncio.create_task(work)
        await asyncio.to_thread(eventually, once)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    async def scenario():
        async with AsyncAgentBillClient(agent.key, base_url=network.url) as client:
            await client.preflight(**RUN, estimated_units=1)
            sleep = client.gate(**CALL)(asyncio.sleep)

            network.faults.append(STALL)
            await cancelled(sleep(0), once=lambda: figures(agent) == (0, 31))
            eventually(lambda: figures(agent) == (0, 1))

            await cancelled(sleep(60), once=lambda: figures(agent) == (0, 31))
            eventually(lambda: figures(agent) == (0, 1))

            network.faults += [None, STALL]
            await cancelled(sleep(0), once=lambda: figures(agent) == (30, 1))

            # Unlike asyncio, this cancels every later await as well, the record's included.
            with anyio.CancelScope() as scope:
                async with client.hold(**CALL) as hold:
                    hold.charge(5)
                    scope.cancel()
                    await asyncio.sleep(60)

    asyncio.run(scenario())
    assert figures(agent) == (35, 1)


def test_a_record_outlasts_an_outage_and_hides_neither_result_nor_exception(client, network, agent, caplog):
    @client.gate(**CALL)
    def divide(by):
        network.is_down = True
        return 6 / by

    assert divide(2) == 3
    assert figures(agent) == (0, 30)
    network.is_down = False
    eventually(lambda: figures(agent) == (30, 0))
    with pytest.raises(ZeroDivisionError):
        divide(0)
    network.is_down = False
    eventually(lambda: figures(agent) == (30, 0))
    assert caplog.text.count("is delayed") == 2


def test_a_process_that_exits_with_a_record_undelivered_says_so(agent, network):
    network.faults += [None, *[(503, b"")] * 100]
    program = f"import agentbill\nwith agentbill.AgentBillClient(retries=0).hold(**{CALL}): pass"
    env = {"AGENTBILL_API_KEY": agent.key, "AGENTBILL_BASE_URL": network.url}
    finished = subprocess.run([sys.executable, "-c", program], env=env, capture_output=True, text=True, timeout=60)
    assert finished.returncode == 0
    assert "Exiting with 1 record(s) that never reached AgentBill" in finished.stderr
