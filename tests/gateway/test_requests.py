"""Which profile and run a call gets, and what is changed or refused before it goes out."""

import json
import socket
import time

import pytest

from catalog.providers import CHAT, MESSAGES, RESPONSES
from tests.gateway.calls import MODES, RUN, SONNET, request_body, user
from tests.support.clients import http_client
from tests.support.models import READ_ONLY, edit_profile, make_profile, pricing
from tests.support.server import eventually


def error(response):
    return response.status_code, response.json()["error"]["code"]


def test_model_names_a_profile_by_id_or_by_model_or_else_the_default_serves(gateway, simulator):
    calls = gateway(CHAT, profileId="main")
    operator, plain = calls.operator, calls.operator.agent().http
    cheap = make_profile(operator, calls.credential, profileId="cheap", model="openai/gpt-sim-mini")

    def served(http, model):
        response = http.post(calls.path, json=request_body(CHAT, model=model))
        return calls.calls().last().profile_id if response.status_code == 200 else error(response)

    assert [served(calls.http, name) for name in ("cheap", "openai/gpt-sim-mini", "other")] == [
        "cheap",
        "cheap",
        "main",
    ]
    assert calls.calls().last().details["asked_model"] == "other"
    unpriced = plain.post(calls.path, json=request_body(CHAT, model="other"))
    assert error(unpriced) == (404, "model_not_found")
    assert "cheap, main. Add one with its prices at" in unpriced.json()["error"]["message"]

    edit_profile(operator, cheap, model="anthropic/claude-sonnet-4.6", pricing=SONNET)
    assert served(calls.http, "anthropic/claude-sonnet-4.6") == "main"
    assert served(plain, "anthropic/claude-sonnet-4.6") == (400, "invalid_input")
    wrong_api = calls.http.post("/v1/messages", json=request_body(MESSAGES, model="main"))
    assert wrong_api.status_code == 400
    assert "POST /v1/chat/completions" in wrong_api.json()["error"]["message"]
    assert [model["id"] for model in plain.get("/v1/models").json()["data"]] == ["cheap", "main"]


def test_each_agent_session_is_its_own_run_and_no_call_is_uncapped(gateway, server):
    calls = gateway(ceiling=2_000_000)
    http = http_client(server.url, headers={"x-api-key": calls.agent.key})

    def run_of(**headers):
        response = http.post(
            calls.path, json=calls.body(), headers={k.replace("_", "-"): v for k, v in headers.items()}
        )
        task = calls.task(response.headers["x-agentbill-task"])
        return task["task_ref"], task["agent_id"], task["ceiling_usd"]

    assert run_of(x_claude_code_session_id="a", user_agent="claude-cli/2") == ("a", "claude-code", 2)
    assert run_of(session_id="b", x_agentbill_ceiling_usd="$ .5") == ("b", "test", 0.5)
    assert run_of(x_session_id="c", x_agentbill_task="é".encode(), x_agentbill_ceiling_usd="99") == ("é", "test", 2)
    assert run_of() == (f"{calls.agent.key_id}-{time.strftime('%Y-%m-%d', time.gmtime())}", "test", 2)
    for header in ({"x-agentbill-ceiling-usd": "NaN"}, {"x-agentbill-ceiling-usd": ""}, {"x-session-id": "x" * 129}):
        assert next(iter(header)) in http.post(calls.path, json=calls.body(), headers=header).json()["error"]["message"]


def test_unknown_fields_and_feature_headers_pass_and_the_callers_token_does_not(gateway, simulator):
    calls = gateway(key="sk-ant-provider-key")
    calls.call(headers={"anthropic-beta": "one,two", "cookie": "a=b"}, novel={"a": [1.5, None, "é"]})
    (sent,) = simulator.model_calls
    assert (sent.json["novel"], sent.json["model"], sent.key) == (
        {"a": [1.5, None, "é"]},
        "claude-sonnet-4-6",
        "sk-ant-provider-key",
    )
    assert sent.headers["anthropic-beta"] == "one,two"
    assert calls.agent.key not in str(sent.headers)
    assert "cookie" not in sent.headers


def test_each_provider_gets_its_own_cap_field_and_a_pinned_price(gateway, simulator):
    gateway(CHAT, provider="openai").call(stream=True)
    gateway(CHAT, provider="deepseek", model="deepseek-sim").call(cap=None, max_completion_tokens=77)
    gateway(CHAT).call(provider={"sort": "price", "max_price": {"prompt": 99, "completion": 1}})
    openai, deepseek, openrouter = (call.json for call in simulator.model_calls)
    assert (openai["max_completion_tokens"], openai["service_tier"]) == (100, "default")
    assert openai["stream_options"] == {"include_usage": True}
    assert deepseek["max_tokens"] == 77
    assert "max_tokens" not in openai and "max_completion_tokens" not in deepseek
    assert openrouter["provider"] == {"sort": "price", "max_price": {"prompt": 3, "completion": 1}}


def test_a_thinking_budget_follows_a_lowered_cap(gateway, simulator):
    gateway(ceiling=60_000).call(cap=32_000, thinking={"type": "enabled", "budget_tokens": 31_999})
    sent = simulator.model_calls[0].json
    assert 1024 <= sent["thinking"]["budget_tokens"] < sent["max_tokens"] < 4000


def test_fields_that_change_the_price_get_a_400_that_names_them(gateway, simulator):
    calls = gateway(CHAT)
    audio = [user([{"type": "input_audio", "input_audio": {"data": "", "format": "wav"}}])]
    for fields in [
        {"service_tier": "priority"},
        {"speed": "fast"},
        {"inference_geo": "us"},
        {"models": ["other"]},
        {"fallbacks": [{"model": "other"}]},
        {"plugins": [{"id": "web"}]},
        {"background": True},
        {"reasoning": {"mode": "pro"}},
        {"modalities": ["text", "audio"]},
        {"provider": {"only": ["openai/priority"]}},
        {"messages": audio},
    ]:
        response = calls.call(**fields)
        assert error(response) == (400, "unbounded_field")
        assert response.json()["error"]["message"].startswith(next(iter(fields)))
    assert not simulator.requests
    assert calls.call(service_tier="auto", background=False, plugins=[]).status_code == 200


def function(name):
    return {"type": "function", "name": name, "parameters": {"type": "object"}}


def test_a_read_only_profile_removes_every_tool_that_can_change_a_file(gateway, simulator):
    def sent(mode, *conversation, **fields):
        response = gateway(mode, maxProxyOperations=READ_ONLY).call(*conversation, **fields)
        return simulator.model_calls[-1].json, response.headers["x-agentbill-dropped-tools"]

    named = [{"name": name, "input_schema": {}} for name in ("Bash", "Read", "Edit", "mcp__x__files_write", "weather")]
    inline = {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": {"name": "Write"}}}
    tools = [*named, {"type": "text_editor_20250728", "name": "editor"}]
    body, dropped = sent(MESSAGES, [user([inline])], tools=tools, tool_choice={"type": "tool", "name": "Bash"})
    assert [tool["name"] for tool in body["tools"]] == ["Read", "weather"]
    assert dropped == "Bash, Edit, mcp__x__files_write, editor, Write"
    assert "tool_choice" not in body
    assert "tool_addition" not in json.dumps(body)

    space = {"type": "namespace", "name": "functions", "tools": [{"type": "custom", "name": "exec"}, function("wait")]}
    conversation = [{"type": "additional_tools", "role": "developer", "tools": [space]}, user("Hi")]
    body, dropped = sent(RESPONSES, conversation, tools=[function("exec_command"), {"type": "local_shell"}])
    assert body["input"][0]["tools"] == [{**space, "tools": [function("wait")]}]
    assert (dropped, "tools" in body) == ("exec_command, local_shell, exec", False)

    body, _ = sent(CHAT, tools=[{"type": "function", "function": {"name": "bash"}}], tool_choice="required")
    assert not body.keys() & {"tools", "tool_choice"}


def test_a_shell_needs_the_profiles_consent(gateway, simulator):
    for allow_shell in (False, True):
        gateway(RESPONSES, allowShell=allow_shell).call(tools=[function("exec_command"), function("apply_patch")])
    assert [len(call.json["tools"]) for call in simulator.model_calls] == [1, 2]


def test_hosted_tools_are_dropped_unless_the_profile_has_an_allowance(gateway, simulator):
    edits = [{"type": "clear_thinking_20251015"}, {"type": "compact_20260112"}]
    hosted = {"tools": [{"type": "web_search_20250305", "name": "web_search"}], "context_management": {"edits": edits}}
    calls = gateway()
    assert calls.call(**hosted).headers["x-agentbill-dropped-tools"] == "web_search, compact_20260112"
    assert simulator.model_calls[0].json["context_management"] == {"edits": edits[:1]}
    assert calls.calls().get().details["dropped"] == ["web_search", "compact_20260112"]

    gateway(hostedToolAllowanceMicros=100_000).call(**hosted)
    assert simulator.model_calls[1].json["tools"][0]["max_uses"] == 2
    assert calls.calls().last().held > 100_000

    simulator.next(status=200, body={"choices": [], "usage": {"prompt_tokens": 1, "completion_tokens": 1}})
    gateway(CHAT, hostedToolAllowanceMicros=100_000).call(web_search_options={})
    assert calls.calls().last().charged == 100_018


PDF = {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": "JVBERg=="}}
FILE = {"type": "file", "file": {"file_id": "file-1"}}


def test_hidden_input_is_bounded_by_a_count_or_the_window_or_else_refused(gateway, simulator):
    counted = gateway()
    counted.call([user([PDF])])
    assert counted.calls().last().charged <= counted.calls().last().held < 20_000

    windowed = gateway(CHAT, contextWindow=200_000)
    for conversation in ([user([FILE])], [user([FILE]), user("And then?")]):
        windowed.call(conversation)
    assert [call.held // 100_000 for call in windowed.calls()][-2:] == [6, 0]
    assert error(gateway(CHAT, model="unlisted", contextWindow=None).call([user([FILE])])) == (400, "unbounded_input")


def test_a_stored_response_is_bounded_by_its_reported_size_in_any_process(gateway, simulator, second_server):
    calls = gateway(RESPONSES, provider="openai", pricing=pricing(2, 10))
    first = calls.call("word " * 8000).json()
    calls.call(previous_response_id=first["id"], url=second_server.url + calls.path)
    assert 20_000 < calls.calls().last().charged <= calls.calls().last().held < 30_000
    assert len(simulator.requests) == 2


def test_a_repeated_part_is_new_each_further_time(gateway):
    calls, part = gateway(), user("word " * 8000)
    for conversation in ([part], [part] * 3, [user("Edited."), part, part, part, part]):
        calls.call(conversation)
    holds = [(call.charged, call.held) for call in calls.calls()]
    assert all(charged <= held for charged, held in holds)
    assert holds[2][1] < 2 * holds[2][0]


def test_the_count_of_an_edited_prompt_is_never_reused(gateway, simulator):
    edited = {"applied_edits": [{"type": "clear_tool_uses_20250919"}]}
    usage = {"input_tokens": 5, "output_tokens": 1}
    simulator.next(status=200, body={"content": [{}], "usage": usage, "context_management": edited})
    calls = gateway()
    calls.call("word " * 8000), calls.call("word " * 8000)
    assert calls.calls().last().held >= calls.calls().last().charged > 30_000


def test_an_echoed_key_is_redacted_and_a_redirect_is_not_followed(gateway, simulator):
    key = "sk-marker-0123456789abcdef"
    calls = gateway(CHAT, key=key)
    simulator.next(status=401, body={"error": {"message": f"Bad key {key}, or sk-mar*******cdef."}})
    assert calls.call().json()["error"]["message"] == "Bad key [redacted], or [redacted]."
    simulator.next(redirect=simulator.url("custom", CHAT))
    assert error(calls.call()) == (502, "upstream_failed")
    assert [request.provider for request in simulator.requests] == ["openrouter"] * 2


@pytest.mark.parametrize("mode", MODES)
def test_bad_bodies_get_a_4xx_in_the_apis_own_shape(gateway, simulator, mode):
    calls = gateway(mode)
    good = json.dumps(calls.body())[:-1]
    cap, conversation = list(calls.body())[2], list(calls.body())[1]
    for body, status in [
        ("", 400),
        ("[]", 400),
        (good, 400),
        (good.encode() + b', "a": "\xff"}', 400),
        (good + ', "a": ' + "[" * 100_000 + "]" * 100_000 + "}", 400),
        (good + f', "{conversation}": 5}}', 400),
        (good + ', "tools": {}}', 400),
        (good + ', "stream": "yes"}', 400),
        *((good + f', "{cap}": {bad}}}', 400) for bad in ("0", "-1", "1.5", '"5"', "true", "1e400", "9" * 400)),
        (good + ', "a": [' + "0," * 600_000 + "0]}", 413),
        (iter([b" " * 2**20] * 33), 413),
    ]:
        response = calls.http.post(calls.url, content=body)
        assert response.status_code == status, str(body)[-60:]
        assert response.json()["error"]["message"]
        assert (response.json().get("type") == "error") == (mode == MESSAGES)
    assert not simulator.requests
    assert not calls.calls().exists()


def test_a_32_mib_body_passes(gateway, simulator):
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "A" * (2**25 - 2**21)}}
    calls = gateway()
    assert calls.call([user([image, {"type": "text", "text": "1," * 550_000}])], 1).status_code == 200
    assert len(simulator.model_calls[0].body) > 31 * 2**20


def test_a_slow_reader_slows_its_own_upstream_and_nobody_else(gateway, simulator, server):
    event = b'data: {"choices": [{"delta": {"content": "%b"}}]}\n\n' % (b"x" * 2**16)
    simulator.next(replay=event * 1000, chunk_sizes=[len(event)], headers={"content-type": "text/event-stream"})
    calls = gateway(CHAT)
    body = json.dumps(calls.body(stream=True))
    head = f"POST {calls.path} HTTP/1.1\r\nhost: a\r\nx-api-key: {calls.agent.key}\r\ncontent-length: {len(body)}"
    with socket.create_connection(("127.0.0.1", server.port)) as reader:
        reader.sendall(f"{head}\r\n\r\n{body}".encode())
        eventually(lambda: simulator.in_flight)
        assert {calls.call().status_code for _ in range(100)} == {200}
        assert simulator.in_flight == 1
    assert calls.task(RUN)
    eventually(lambda: not simulator.in_flight)


def test_text_cannot_pass_as_an_image_and_a_linked_image_is_never_taken_as_counted(gateway):
    calls = gateway(CHAT)
    calls.call([{**user("word " * 40_000), "type": "image"}], model="a\0")
    assert calls.calls().last().held > 3 * 200_000
    linked = [user([{"type": "image_url", "image_url": {"url": "https://example.com/latest.png"}}])]
    calls.call(linked), calls.call(linked)
    assert calls.calls().last().held > 3 * 4784
