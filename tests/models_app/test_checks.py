"""Connection checks, through the JSON route, the Celery worker and the simulator."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.models_app.helpers import VERIFY, act, audited, listed, refusal, rotate
from tests.support.models import edit_profile, make_credential, make_profile
from tests.support.needs import recorded

STEPS = ["authentication", "model_access", "protocol", "streaming_inference", "tool_call"]
MODELS = {
    "openai": "gpt-sim",
    "anthropic": "claude-sonnet-4-6",
    "openrouter": "openai/gpt-sim",
    "google": "gemini-sim",
    "deepseek": "deepseek-sim",
    "opencode-go": "sim-coder",
    "custom": "house-1",
}


def draft(operator, provider="openai", key=None, **fields):
    credential = make_credential(operator, provider, **({"apiKey": key} if key else {}))
    body = {"credentialId": credential["id"], "model": MODELS[provider], **fields}
    result = operator.data("POST", VERIFY, {name: value for name, value in body.items() if value is not None})
    assert [step["name"] for step in result["checks"]] == STEPS
    return result | {"credential": credential} | {step["name"]: step for step in result["checks"]}


def outcomes(result):
    return " ".join(step["outcome"] for step in result["checks"])


def key_outcome(operator, result):
    return listed(operator, result["credential"]).get("lastVerification", {}).get("outcome")


@pytest.mark.parametrize(
    ("provider", "mode", "cap"),
    [
        ("openai", "chat-completions", "max_completion_tokens"),
        ("openai", "responses", "max_output_tokens"),
        ("anthropic", "chat-completions", "max_tokens"),
        ("anthropic", "messages", "max_tokens"),
        ("openrouter", "chat-completions", "max_tokens"),
        ("openrouter", "responses", "max_output_tokens"),
        ("google", "chat-completions", "max_tokens"),
        ("deepseek", "chat-completions", "max_tokens"),
        ("opencode-go", "responses", "max_output_tokens"),
    ],
)
def test_all_five_checks_pass_on_every_provider_and_mode(operator, simulator, provider, mode, cap):
    result = draft(operator, provider, apiMode=mode, checks={"tools": True})
    assert outcomes(result) == "verified verified verified verified verified"
    calls = simulator.model_calls
    assert [(call.json[cap], call.json["stream"]) for call in calls] == [(16, True), (128, True)]
    billed = {"inputTokens": sum(c.usage.prompt for c in calls), "outputTokens": sum(c.usage.output for c in calls)}
    assert (result["outcome"], result["usage"], result["estimatedCostMicros"]) == ("verified", billed, None)
    assert re.fullmatch(r"vref_[0-9a-f]{32}", result["verificationRef"])


def test_each_provider_is_asked_about_the_key_in_its_own_way(operator, simulator):
    for provider in ("anthropic", "openrouter", "opencode-go"):
        draft(operator, provider, key=f"key-{provider}", checks={"inference": False})
    seen = {(request.provider, request.api): request for request in simulator.requests}
    assert seen["anthropic", "models"].headers["x-api-key"] == "key-anthropic"
    assert seen["openrouter", "key"].key == "key-openrouter"
    assert not seen["openrouter", "models"].key
    assert seen["opencode-go", "models"].headers["x-opencode-session"]
    assert not simulator.model_calls


def test_without_a_model_only_the_key_is_checked(operator, simulator):
    result = draft(operator, model=None)
    assert outcomes(result) == "verified not_tested not_tested not_tested not_tested"
    assert ("verificationRef" in result, "usage" in result, result["model"]) == (False, False, None)
    assert (key_outcome(operator, result), simulator.model_calls) == ("verified", [])
    assert draft(operator, "custom", model=None)["outcome"] == "not_tested"


def test_a_custom_provider_relies_on_inference(operator, simulator):
    url = simulator.url("custom", "messages")
    result = draft(operator, "custom", apiMode="messages", customUpstreamUrl=url)
    assert outcomes(result) == "not_tested verified verified verified not_tested"
    assert key_outcome(operator, result) == "verified"
    rejected = draft(operator, "custom", key="invalid", apiMode="messages", customUpstreamUrl=url)
    assert (rejected["streaming_inference"]["errorCategory"], key_outcome(operator, rejected)) == ("auth", "failed")


@pytest.mark.parametrize("provider", ["openai", "anthropic", "openrouter", "google", "deepseek"])
def test_a_rejected_key_fails_and_skips_everything_else(operator, simulator, provider):
    result = draft(operator, provider, key="my-invalid-marker", checks={"tools": True})
    assert outcomes(result) == "failed not_tested not_tested not_tested not_tested"
    assert result["authentication"]["errorCategory"] == "auth"
    assert result["authentication"]["message"] == "The provider rejected the API key."
    assert (key_outcome(operator, result), simulator.model_calls) == ("failed", [])


def test_a_key_that_may_not_list_models_is_limited_and_inference_decides_whether_it_works(operator, simulator):
    simulator.always(api="models", status=403, body={"error": "Missing scopes: api.model.read"})
    unproven = draft(operator, checks={"inference": False})
    assert (unproven["outcome"], unproven["authentication"]["errorCategory"]) == ("limited", "access")
    assert key_outcome(operator, unproven) == "limited"
    proven = draft(operator)
    assert outcomes(proven) == "limited verified verified verified not_tested"
    assert key_outcome(operator, proven) == "verified"


def test_a_model_missing_from_the_listing_fails_only_on_proof(operator, simulator):
    def access(provider="openai", **fields):
        step = draft(operator, provider, **{"model": "absent", **fields})["model_access"]
        return step["outcome"], step.get("errorCategory")

    assert access(checks={"inference": False}) == access() == ("failed", "not_found")
    simulator.next(status=429)
    assert access() == ("limited", "rate_limited")
    simulator.next(any_model=True)
    assert access() == ("verified", None)
    simulator.always(api="models", page_size=1)
    assert access("anthropic", checks={"inference": False})[0] == "limited"


@pytest.mark.parametrize(
    ("rule", "outcome", "category"),
    [
        ({"status": 402}, "limited", "quota"),
        ({"status": 400, "body": {"error": {"message": "Your credit balance is too low"}}}, "limited", "quota"),
        ({"status": 408}, "limited", "timeout"),
        ({"status": 503, "body": "<html>Down</html>"}, "limited", "upstream"),
        ({"error_after": 2}, "limited", "upstream"),
        ({"cut_after": 2}, "limited", "network"),
        ({"status": 403}, "failed", "access"),
        ({"status": 404}, "failed", "not_found"),
        ({"status": 400, "body": {"error": {"message": "x.1 is not a valid model ID"}}}, "failed", "not_found"),
        ({"status": 405}, "failed", "unsupported_protocol"),
        ({"status": 422}, "failed", "unsupported_protocol"),
        ({"replay": b'data: {"type": "response.created"}\n\n'}, "failed", "unsupported_protocol"),
        ({"replay": b"<html>Welcome</html>"}, "failed", "invalid_response"),
        ({"replay": b'data: {"choices": [{"delta": {}}]}\n\n'}, "failed", "invalid_response"),
        ({"replay": b"data: " + b"[" * 200_000}, "failed", "invalid_response"),
        ({"replay": b": ping\n" * 50_000}, "failed", "invalid_response"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_each_kind_of_bad_answer_has_its_category(operator, simulator, rule, outcome, category):
    simulator.next(**rule)
    result = draft(operator, checks={"tools": True})
    assert (result["outcome"], result["streaming_inference"]["errorCategory"]) == (outcome, category)
    assert result["streaming_inference"].get("httpStatus") == rule.get("status")
    assert result["tool_call"]["outcome"] == ("not_tested" if outcome == "failed" else "verified")
    assert key_outcome(operator, result) == "verified"


@pytest.mark.parametrize(
    ("name", "status", "category"),
    [
        ("openai-error-401-bad-key.json", 401, "auth"),
        ("anthropic-error-401-bad-key.json", 401, "auth"),
        ("openrouter-error-401-bad-key.json", 401, "auth"),
        ("deepseek-error-401-bad-key.json", 401, "auth"),
        ("gemini-error-400-bad-key.json", 400, "auth"),
        ("openai-error-429-quota.json", 429, "quota"),
        ("openrouter-error-429-rate-limit.json", 429, "rate_limited"),
        ("gemini-error-429-rate-limit.json", 429, "rate_limited"),
        ("openai-error-404-unknown-model.json", 404, "not_found"),
        ("openai-error-400-max-tokens-unsupported.json", 400, "unsupported_protocol"),
        ("openai-responses-quota-in-stream.sse", 200, "quota"),
        ("openrouter-chat-midstream-error.sse", 200, "unsupported_protocol"),
        ("openrouter-chat-error-in-200.json", 200, "unsupported_protocol"),
    ],
)
def test_every_recorded_error_gets_its_category(operator, simulator, name, status, category):
    simulator.next(status=status, replay=recorded(f"recordings/{name}").read_bytes())
    provider = name.partition("-")[0].replace("gemini", "google")
    step = draft(operator, provider, apiMode="responses" if "responses" in name else None)["streaming_inference"]
    assert (step["errorCategory"], step.get("httpStatus", 200)) == (category, status)
    assert len(step["message"]) <= 300
    assert "\n" not in step["message"]


@pytest.mark.parametrize(
    ("name", "provider", "mode", "usage"),
    [
        ("openai-chat-reasoning-length.sse", "openai", "chat-completions", (16, 16)),
        ("openai-chat-no-usage.sse", "openai", "chat-completions", ()),
        ("openai-responses-incomplete.sse", "openai", "responses", (16, 16)),
        ("anthropic-messages-delta-output-only.sse", "anthropic", "messages", (15, 5)),
        ("openrouter-chat-keepalive-reasoning.sse", "openrouter", "chat-completions", (43, 36)),
        ("openrouter-responses-cost.sse", "openrouter", "responses", (42, 12)),
        ("gemini-chat-usage-every-chunk.sse", "google", "chat-completions", (32, 118)),
        ("deepseek-chat-cache-hit.sse", "deepseek", "chat-completions", (496, 31)),
    ],
)
def test_real_streams_verify_however_they_are_split(operator, simulator, name, provider, mode, usage):
    simulator.next(replay=recorded(f"recordings/{name}").read_bytes(), chunk_sizes=[7, 301, 64])
    result = draft(operator, provider, apiMode=mode)
    assert (result["outcome"], tuple(result.get("usage", {}).values())) == ("verified", usage)


def test_a_model_without_tool_calls_is_limited(operator, simulator):
    refused = {"status": 404, "body": {"error": {"message": "No endpoints found that support tool use."}}}
    for rule in (refused, {"ignore_tool_choice": True}):
        simulator.next(contains="report_status", **rule)
        assert outcomes(draft(operator, checks={"tools": True})) == "verified verified verified verified limited"


def test_keys_are_removed_from_messages_and_redirects_are_not_followed(operator, simulator):
    said = "Bad: plainmarker, sk-proj-abcdef123456,\nAIzaSyAbc123 and abc****wxyz."
    simulator.next(status=500, body={"error": {"message": said}})
    message = draft(operator, key="plainmarker")["streaming_inference"]["message"]
    assert message == "Bad: [redacted], [redacted], [redacted] and [redacted]."
    simulator.next(redirect=simulator.url("custom", "chat-completions"))
    assert draft(operator)["streaming_inference"]["errorCategory"] == "upstream"
    assert not [request for request in simulator.requests if request.provider == "custom"]


def test_a_saved_profile_is_checked_priced_and_audited(operator, simulator):
    credential = make_credential(operator)
    profile = make_profile(operator, credential, model="gpt-sim")
    simulator.next(input_tokens=10, output_tokens=2)
    result = operator.data("POST", VERIFY, {"profileId": profile["id"]})
    assert (result["estimatedCostMicros"], "verificationRef" in result) == (10 * 3 + 2 * 15, False)
    latest = {"outcome": "verified", "checkedAt": result["checkedAt"]}
    assert listed(operator, profile)["lastVerification"] == latest | {"revisionId": profile["activeRevisionId"]}
    assert listed(operator, credential) == credential | {"lastVerification": latest | {"revisionId": None}}
    (event,) = audited(operator, "model_connection.verified")
    assert (event.actor, event.subject_type, event.subject_id) == (
        operator.member.email,
        "model_profile",
        profile["id"],
    )
    assert event.details == {
        "outcome": "verified",
        "provider": "openai",
        "target": "profile",
        "credentialId": credential["id"],
        "keyVersion": 1,
        "model": "gpt-sim",
        "apiMode": "chat-completions",
        "elapsedMs": result["elapsedMs"],
        "inputTokens": 10,
        "outputTokens": 2,
    }
    assert "lastVerification" not in edit_profile(operator, profile, displayName="New revision")
    assert "lastVerification" not in rotate(operator, credential, "sk-new")


def test_six_checks_a_minute_and_an_invalid_request_does_not_count(operator, stranger):
    credential, disabled = make_credential(operator), act(operator, make_credential(operator), "disable")
    key = {"credentialId": credential["id"]}
    for body in [
        {},
        key | {"profileId": "both"},
        {"profileId": "one", "model": "m"},
        {"credentialId": disabled["id"]},
        key | {"checks": {"tools": True}},
        key | {"checks": {"inference": True}},
        key | {"model": "m", "customUpstreamUrl": "https://llm.example.com/v1/chat"},
        key | {"model": "m", "apiMode": "messages"},
    ]:
        assert operator.api("POST", VERIFY, body).status_code == 400, body
    with ThreadPoolExecutor(7) as pool:
        *passed, refused = sorted(
            pool.map(lambda _: operator.api("POST", VERIFY, key), range(7)), key=lambda r: r.status_code
        )
    assert [response.status_code for response in passed] == [200] * 6
    assert refusal(refused) == (429, "limit_exceeded")
    assert re.search(r"in \d+ seconds", refused.json()["message"])
    assert draft(stranger)["outcome"] == "verified"
