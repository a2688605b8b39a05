"""A record that names a model is priced by the account's profile, else by the catalog, else it costs its hold."""

import asyncio
import json
from statistics import median_low

import pytest
from django.db import OperationalError

from accounts.errors import Unavailable
from budgets.models import Call
from budgets.pricing import Latest
from tests.catalog.conftest import empty_catalog, load  # noqa: F401
from tests.models_app.helpers import act
from tests.site.test_serve import outage  # noqa: F401
from tests.support.clients import Agent
from tests.support.models import edit_profile, make_credential, make_profile, pricing
from tests.support.sdk import run_with_sdk
from tests.support.server import eventually

CACHED_CALL = {"input": 86, "cache_read": 17_817, "output": 100}

WRAPPED_AGENT = """
import json, os, openai
from agentbill import AgentBillClient, Refusal, wrap

client = AgentBillClient(api_key=os.environ["AGENTBILL_API_KEY"], base_url=os.environ["AGENTBILL_BASE_URL"])
model = openai.OpenAI(api_key="sk-test", base_url="%s")
llm = wrap(model, task_ref="job", agent_id="writer", agentbill_client=client, task_ceiling_usd=0.2)
for number in range(100):
    stream = number %% 2 == 1
    reply = llm.chat.completions.create(model="gpt-sim", messages=[{"role": "user", "content": "Hi"}], stream=stream)
    if isinstance(reply, Refusal):
        break
    list(reply) if stream else None
print(json.dumps(number))
"""


def charge(agent, model="test-model", provider="openai", tokens=CACHED_CALL, **metadata):
    held = agent.preflight(task_ref="job", task_ceiling_usd=50, estimated_usd=0.25)["reservation_id"]
    metadata |= {"provider": provider, "model": model, "tokens": tokens}
    answer = agent.record(task_ref="job", reservation_id=held, metadata=metadata)
    return answer["units_recorded"], answer["charge_basis"]


def last_call(operator):
    return Call.of(operator.account.pk).latest("pk")


def test_wrap_is_charged_the_providers_bill_and_holds_by_its_history(operator, agent, simulator):
    make_profile(operator, model="gpt-sim", pricing=pricing(2, 10))
    simulator.always(output_tokens=1000)
    simulator.next(output_tokens=2500)
    base_url = simulator.url("openai", "chat-completions").removesuffix("/chat/completions")
    answered = json.loads(run_with_sdk(WRAPPED_AGENT % base_url, agent))

    bill = [call.cost_micros for call in simulator.model_calls]
    calls = list(Call.of(operator.account.pk).order_by("pk"))
    assert [call.charged for call in calls] == bill
    assert answered == len(bill) > 10
    assert agent.task("job")["used_units"] == simulator.bill_micros <= 200_000
    nearly_spent = [sum(bill[:index]) >= 160_000 for index in range(1, len(bill))]
    estimates = [(max if late else median_low)(bill[:index]) for index, late in enumerate(nearly_spent, 1)]
    assert [call.held for call in calls] == [100_000, *estimates]
    refused = agent.preflight(task_ref="job")
    assert (refused["approved"], refused["estimate_source"], refused["estimated_units"]) == (False, "job_max", bill[0])
    operator.data("PUT", "/run-ceilings/job", {"ceiling": 10_000_000})
    assert agent.preflight(task_ref="job")["estimate_source"] == "job_median"


def test_a_profiles_price_applies_from_the_next_record_and_only_in_its_account(operator, agent, stranger):
    assert charge(agent) == (250_000, "reservation")
    assert "no profile names this model" in last_call(operator).unpriced_reason
    profile = make_profile(operator, pricing=pricing(3, 15, 0.3))
    assert charge(agent) == charge(agent, "test-model-0102", requested_model="Test-Model") == (7104, "list_price")
    assert (last_call(operator).price_version, last_call(operator).unpriced_reason) == (profile["activeRevisionId"], "")
    assert charge(stranger.agent()) == (250_000, "reservation")
    profile = edit_profile(operator, profile, pricing=pricing(0, 0, 0))
    assert charge(agent) == (0, "list_price")
    act(operator, profile, "disable")
    assert charge(agent) == (250_000, "reservation")


def test_among_profiles_the_records_own_provider_wins_and_then_the_dearest(operator, agent):
    for provider, price in [("openai", 1), ("openai", 2), ("deepseek", 3)]:
        make_profile(operator, make_credential(operator, provider), pricing=pricing(price, price))
    costs = [charge(agent, provider=name, tokens={"input": 10})[0] for name in ("openai", "openai-compatible")]
    assert costs == [20, 30]


def test_the_catalog_prices_what_no_profile_does(operator, agent, load):  # noqa: F811
    load()
    eventually(lambda: charge(agent, "claude-sonnet-4-6-20260101", "anthropic") == (7104, "list_price"))
    assert last_call(operator).price_version.startswith("openrouter-")
    long_prompt = {"input": 10_000, "cache_write": 240_000, "output": 1000}
    assert charge(agent, "claude-sim-long", "anthropic", long_prompt) == (1_882_500, "list_price")
    assert charge(agent, "claude-sonnet-4-6", "anthropic-compatible") == (250_000, "reservation")
    assert charge(agent, "claude-sonnet-4-6", "anthropic", service_tier="priority") == (250_000, "reservation")
    assert charge(agent, "claude-sonnet-4-6", "anthropic", {"input": 0, "output": 0}) == (250_000, "reservation")
    make_profile(operator, model="claude-sonnet-4-6", pricing=pricing(1, 1))
    assert charge(agent, "claude-sonnet-4-6", "anthropic") == (18_003, "list_price")


def test_a_run_in_tokens_shows_the_price_but_is_charged_its_tokens(operator, agent):
    make_profile(operator, pricing=pricing(3, 15, 0.3))
    agent.preflight(task_ref="job", task_ceiling=10**6, unit="token")
    agent.record(task_ref="job", units=18_003, metadata={"model": "test-model", "tokens": CACHED_CALL})
    task = agent.task("job")
    assert (task["used_units"], task["breakdown"]["list_price_usd_estimate"]) == (18_003, 0.007104)


def test_a_record_that_arrives_in_an_outage_is_priced_and_stored_after_it(operator, agent, start_server, outage):  # noqa: F811
    make_profile(operator, pricing=pricing(3, 15, 0.3))
    agent = Agent(start_server("--no-jobs").url, agent.key)
    agent.preflight(task_ref="job", task_ceiling_usd=1)
    event = agent.event(task_ref="job", metadata={"model": "test-model", "tokens": CACHED_CALL})
    take_away, bring_back = outage
    take_away()
    try:
        assert agent.http.post("/events", json=event).status_code == 503
    finally:
        bring_back()
    eventually(lambda: agent.task("job")["used_units"] == 7104)


def test_prices_are_loaded_once_for_a_crowd_and_again_after_an_outage(db):
    loads = []

    def read():
        loads.append(len(loads) + 1)
        if len(loads) == 1:
            raise OperationalError("down")
        return loads[-1]

    async def ask():
        latest = Latest(read)
        with pytest.raises(Unavailable):
            await latest.at_least(5)
        return [*await asyncio.gather(*map(latest.at_least, (5, 5, 4))), await latest.at_least(6)]

    assert asyncio.run(ask()) == [2, 2, 2, 3]
