"""The official openai and anthropic packages, with nothing changed but a base URL and a key."""

import anthropic
import openai
import pytest

from catalog.providers import CHAT, MESSAGES, RESPONSES
from tests.gateway.calls import RUN, user

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}


def client(sdk, calls, path=""):
    return sdk(api_key=calls.agent.key, base_url=calls.agent.url + path, default_headers={"x-agentbill-task": RUN})


def test_chat_completions(gateway, simulator):
    calls = gateway(CHAT)
    api, ask = client(openai.OpenAI, calls, "/v1"), {"model": calls.profile["id"], "messages": [user("Weather?")]}
    simulator.always(text="Sunny all day.", tool="weather", tool_arguments={"city": "Oslo"})
    tools = [{"type": "function", "function": {"name": "weather", "parameters": SCHEMA}}]
    assert "Oslo" in api.chat.completions.create(**ask, tools=tools).choices[0].message.tool_calls[0].function.arguments
    chunks = api.chat.completions.create(**ask, stream=True)
    assert "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices) == "Sunny all day."
    assert calls.agent.task(RUN)["used_units"] == simulator.bill_micros
    assert [model.id for model in api.models.list()] == [calls.profile["id"]]
    simulator.next(cut_after=3)
    with pytest.raises(openai.APIError, match="broke off"):
        list(api.chat.completions.create(**ask, stream=True))


def test_responses(gateway, simulator):
    calls = gateway(RESPONSES)
    api, ask = client(openai.OpenAI, calls, "/v1"), {"model": calls.profile["id"], "input": "Weather?"}
    simulator.always(text="Sunny all day.", tool="weather", tool_arguments={"city": "Oslo"})
    tools = [{"type": "function", "name": "weather", "parameters": SCHEMA}]
    assert "Oslo" in api.responses.create(**ask, tools=tools).output[-1].arguments
    with api.responses.stream(**ask) as stream:
        assert stream.get_final_response().output_text == "Sunny all day."
    assert calls.agent.task(RUN)["used_units"] == simulator.bill_micros
    simulator.next(status=400)
    with pytest.raises(openai.BadRequestError):
        api.responses.create(**ask)


def test_messages(gateway, simulator):
    calls = gateway(MESSAGES)
    api, ask = client(anthropic.Anthropic, calls), {"model": calls.profile["id"], "messages": [user("Weather?")]}
    simulator.always(text="Sunny all day.", tool="weather", tool_arguments={"city": "Oslo"})
    tools = [{"name": "weather", "input_schema": SCHEMA}]
    assert api.messages.create(**ask, max_tokens=100, tools=tools).content[-1].input == {"city": "Oslo"}
    with api.messages.stream(**ask, max_tokens=100) as stream:
        assert stream.get_final_text() == "Sunny all day."
    assert api.messages.count_tokens(**ask).input_tokens == 5
    assert calls.agent.task(RUN)["used_units"] == simulator.bill_micros
    assert [model.id for model in api.models.list()] == [calls.profile["id"]]
    simulator.next(cut_after=3)
    with pytest.raises(anthropic.APIStatusError, match="broke off"):
        list(api.messages.create(**ask, max_tokens=100, stream=True))


def test_a_spent_run_takes_one_request_and_gives_one_final_error(gateway):
    chat, messages = gateway(CHAT, ceiling=1), gateway(MESSAGES, ceiling=1)
    ask = {"model": "any", "messages": [user("Hi")], "max_tokens": 100}
    with pytest.raises(openai.APIStatusError, match="Refused by the ceiling of run job") as refusal:
        client(openai.OpenAI, chat, "/v1").chat.completions.create(**ask)
    assert refusal.value.status_code == 402
    with pytest.raises(anthropic.APIStatusError, match="/dashboard/runs/job"):
        client(anthropic.Anthropic, messages).messages.create(**ask)
    assert chat.agent.ok("GET", "/decisions")["blocked_total"] == 2
