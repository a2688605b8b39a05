import pytest
from django.core.management import call_command
from django.core.management.base import SystemCheckError
from django.test import override_settings

from accounts.errors import InvalidInput
from catalog.providers import PROVIDERS, output_cap_field, provider_get

OPENAI, ANTHROPIC, OPENCODE = PROVIDERS["openai"], PROVIDERS["anthropic"], PROVIDERS["opencode-go"]


def test_the_registry_gives_each_providers_endpoints_in_order():
    assert [(one.id, *one.to_json()["endpoints"].values()) for one in PROVIDERS.values()] == [
        ("openai", "https://api.openai.com/v1/chat/completions", "https://api.openai.com/v1/responses"),
        ("anthropic", "https://api.anthropic.com/v1/chat/completions", "https://api.anthropic.com/v1/messages"),
        ("openrouter", "https://openrouter.ai/api/v1/chat/completions", "https://openrouter.ai/api/v1/responses"),
        ("google", "https://generativelanguage.googleapis.com/v1beta/openai/chat/completions"),
        ("deepseek", "https://api.deepseek.com/chat/completions"),
        (
            "opencode-go",
            "https://opencode.ai/inference/go/openai/v1/chat/completions",
            "https://opencode.ai/inference/go/openai/v1/responses",
        ),
        ("custom",),
    ]


def test_custom_offers_every_mode_and_has_no_catalog():
    custom = PROVIDERS["custom"].to_json()
    assert custom["apiModes"] == ["chat-completions", "responses", "messages"]
    assert (custom["modelsEndpoint"], custom["docsUrl"], custom["requiresCustomUpstream"]) == (None, None, True)


def test_a_refusal_names_the_supported_values():
    with pytest.raises(InvalidInput, match="Supported: chat-completions, messages"):
        ANTHROPIC.check_api_mode("responses")
    with pytest.raises(InvalidInput, match="Supported: bearer"):
        PROVIDERS["google"].check_auth_mode("x-api-key")
    with pytest.raises(InvalidInput, match="Supported: openai, anthropic"):
        provider_get("gemini")


def test_a_key_goes_in_the_header_it_was_saved_with():
    assert OPENAI.call_headers("k", "bearer", "responses") == {"authorization": "Bearer k"}
    assert ANTHROPIC.call_headers("k", "x-api-key", "messages") == {"x-api-key": "k", "anthropic-version": "2023-06-01"}
    assert PROVIDERS["openrouter"].listing_headers("k", "bearer") == {}


def test_opencode_gets_the_runs_session_or_a_new_one():
    assert OPENCODE.call_headers("k", "bearer", "responses", session="run-1")["x-opencode-session"] == "run-1"
    assert len({OPENCODE.listing_headers("k", "bearer")["x-opencode-session"] for _ in range(2)}) == 2


@pytest.mark.parametrize(
    ("api_mode", "url", "field"),
    [
        ("chat-completions", "https://api.openai.com/any/path", "max_completion_tokens"),
        ("chat-completions", "https://api.deepseek.com/chat/completions", "max_tokens"),
        ("chat-completions", "https://llm.example.com/v1/chat/completions", "max_tokens"),
        ("responses", "https://openrouter.ai/api/v1/responses", "max_output_tokens"),
        ("messages", "https://api.anthropic.com/v1/messages", "max_tokens"),
    ],
)
def test_the_output_cap_goes_in_the_field_that_host_honours(api_mode, url, field):
    assert output_cap_field(api_mode, url) == field


@override_settings(PROVIDER_ORIGINS={"openai": "http://127.0.0.1:9"})
def test_a_replaced_origin_keeps_the_path_and_is_never_stored():
    assert OPENAI.url_in_use(OPENAI.endpoints["responses"]) == "http://127.0.0.1:9/v1/responses"
    assert OPENAI.to_json()["endpoints"]["responses"] == "https://api.openai.com/v1/responses"


@pytest.mark.parametrize("name", ["gemini", "custom"])
def test_replacing_the_origin_of_no_such_provider_fails_the_system_check(name):
    with override_settings(PROVIDER_ORIGINS={name: "http://127.0.0.1:9"}), pytest.raises(SystemCheckError, match=name):
        call_command("check")
