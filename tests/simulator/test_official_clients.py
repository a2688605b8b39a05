"""The official packages accept what the simulator says, checked against their own schemas."""

import json

import anthropic
import openai
import pytest

from catalog.providers import PROVIDERS

HELLO = [{"role": "user", "content": "Hello"}]
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
MODELS = {
    "openai": "gpt-sim",
    "anthropic": "claude-sonnet-4-6",
    "openrouter": "anthropic/claude-sonnet-4.6",
    "google": "gemini-sim",
    "deepseek": "deepseek-sim",
    "opencode-go": "sim-coder",
}


def openai_client(simulator, provider="openai", key="sk-test"):
    base_url = simulator.origin(provider) + PROVIDERS[provider].paths["chat-completions"].removesuffix(
        "/chat/completions"
    )
    return openai.OpenAI(base_url=base_url, api_key=key, max_retries=0, _strict_response_validation=True)


def anthropic_client(simulator, key="sk-test"):
    return anthropic.Anthropic(base_url=simulator.origin("anthropic"), api_key=key, max_retries=0)


@pytest.mark.parametrize("provider", MODELS)
def test_every_provider_answers_chat_at_the_registrys_path(simulator, provider):
    simulator.always(text="Hello there")
    with openai_client(simulator, provider) as client:
        whole = client.chat.completions.create(model=MODELS[provider], messages=HELLO)
        chunks = list(client.chat.completions.create(model=MODELS[provider], messages=HELLO, stream=True))
    assert whole.choices[0].message.content == "Hello there"
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == "Hello there"


def test_a_chat_stream_carries_a_tool_call_and_usage(simulator):
    simulator.next(tool="weather", tool_arguments={"city": "Oslo"})
    tools = [{"type": "function", "function": {"name": "weather", "parameters": SCHEMA}}]
    options = {"include_usage": True}
    with (
        openai_client(simulator) as client,
        client.chat.completions.stream(model="gpt-sim", messages=HELLO, tools=tools, stream_options=options) as stream,
    ):
        final = stream.get_final_completion()
    assert final.choices[0].finish_reason == "tool_calls"
    assert json.loads(final.choices[0].message.tool_calls[0].function.arguments) == {"city": "Oslo"}
    assert final.usage.prompt_tokens == simulator.model_calls[0].usage.prompt


def test_responses_carry_a_tool_call_and_then_text(simulator):
    simulator.always(after_tool=False, tool="weather", tool_arguments={"city": "Oslo"})
    simulator.always(text="Cold")
    tools = [{"type": "function", "name": "weather", "parameters": SCHEMA, "strict": False}]
    with openai_client(simulator) as client:
        with client.responses.stream(model="gpt-sim", input="Weather?", tools=tools) as stream:
            first = stream.get_final_response()
        result = [{"type": "function_call_output", "call_id": first.output[0].call_id, "output": "-3"}]
        follow_up = {"model": "gpt-sim", "input": result, "tools": tools, "previous_response_id": first.id}
        with client.responses.stream(**follow_up) as stream:
            second = stream.get_final_response()
        whole = client.responses.create(**follow_up)
    assert json.loads(first.output[0].arguments) == {"city": "Oslo"}
    assert second.output_text == whole.output_text == "Cold"
    assert second.usage.input_tokens > first.usage.total_tokens


def test_messages_carry_a_tool_call_and_text_and_count_tokens(simulator):
    simulator.next(tool="weather", tool_arguments={"city": "Oslo"})
    asked = {"model": "claude-sonnet-4-6", "messages": HELLO, "tools": [{"name": "weather", "input_schema": SCHEMA}]}
    with anthropic_client(simulator) as client:
        with client.messages.stream(max_tokens=100, **asked) as stream:
            first = stream.get_final_message()
        with client.messages.stream(max_tokens=100, **asked) as stream:
            text = stream.get_final_text()
        whole = client.messages.create(max_tokens=100, **asked)
        counted = client.messages.count_tokens(**asked)
    assert (first.stop_reason, first.content[0].input) == ("tool_use", {"city": "Oslo"})
    assert whole.content[0].text == text != ""
    assert counted.input_tokens == whole.usage.input_tokens
    assert simulator.billed_calls == 3


def test_anthropics_model_list_pages(simulator):
    simulator.set_models("anthropic", [{"id": f"claude-{number}", "type": "model"} for number in range(45)])
    with anthropic_client(simulator) as client:
        assert [model.id for model in client.models.list()] == [f"claude-{number}" for number in range(45)]
    assert len(simulator.requests) == 3


def test_errors_raise_the_packages_own_exceptions(simulator):
    with openai_client(simulator, key="sk-invalid") as client, pytest.raises(openai.AuthenticationError):
        client.models.list()
    with anthropic_client(simulator) as client:
        with pytest.raises(anthropic.NotFoundError):
            client.messages.create(model="claude-nothing", max_tokens=5, messages=HELLO)
        simulator.next(error_after=3)
        with pytest.raises(anthropic.APIStatusError, match="Overloaded"):
            list(client.messages.create(model="claude-sonnet-4-6", max_tokens=5, messages=HELLO, stream=True))
