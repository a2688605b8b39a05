"""How the providers differ on the wire."""

from dataclasses import dataclass
from typing import Any, Literal

Json = dict[str, Any]

CHAT, RESPONSES, MESSAGES = "chat-completions", "responses", "messages"
COUNT_TOKENS, MODELS, KEY = "count-tokens", "models", "key"
MODEL_CALLS = (CHAT, RESPONSES, MESSAGES)


class Refusal(Exception):
    def __init__(self, status: int, message: str, code: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.code = code


@dataclass(frozen=True)
class Dialect:
    id: str
    paths: dict[str, str]
    # Any other cap field is ignored without a word, as DeepSeek does.
    chat_caps: tuple[str, ...] = ("max_completion_tokens", "max_tokens")
    stream_usage: Literal["if_asked", "every_chunk_if_asked", "finishing_chunk", "extra_chunk"] = "if_asked"
    takes_x_api_key: bool = False
    bad_key: tuple[int, str] = (401, "Incorrect API key provided: {key}.")
    unknown_model_status: int = 404


DIALECTS = {
    dialect.id: dialect
    for dialect in [
        Dialect("openai", {CHAT: "/v1/chat/completions", RESPONSES: "/v1/responses", MODELS: "/v1/models"}),
        Dialect(
            "anthropic",
            {
                CHAT: "/v1/chat/completions",
                MESSAGES: "/v1/messages",
                COUNT_TOKENS: "/v1/messages/count_tokens",
                MODELS: "/v1/models",
            },
            takes_x_api_key=True,
            bad_key=(401, "invalid x-api-key"),
        ),
        Dialect(
            "openrouter",
            {
                CHAT: "/api/v1/chat/completions",
                RESPONSES: "/api/v1/responses",
                MODELS: "/api/v1/models",
                KEY: "/api/v1/key",
            },
            stream_usage="extra_chunk",
            bad_key=(401, "Missing Authentication header"),
            unknown_model_status=400,
        ),
        Dialect(
            "google",
            {CHAT: "/v1beta/openai/chat/completions", MODELS: "/v1beta/openai/models"},
            stream_usage="every_chunk_if_asked",
            bad_key=(400, "Please pass a valid API key"),
        ),
        Dialect(
            "deepseek",
            {CHAT: "/chat/completions", MODELS: "/models"},
            chat_caps=("max_tokens",),
            stream_usage="finishing_chunk",
            bad_key=(401, "Authentication Fails, Your api key: ****{ending} is invalid"),
            unknown_model_status=400,
        ),
        Dialect(
            "opencode-go",
            {
                CHAT: "/inference/go/openai/v1/chat/completions",
                RESPONSES: "/inference/go/openai/v1/responses",
                MODELS: "/inference/go/v1/models",
            },
            chat_caps=("max_tokens",),
        ),
        Dialect(
            "custom",
            {
                CHAT: "/v1/chat/completions",
                RESPONSES: "/v1/responses",
                MESSAGES: "/v1/messages",
                COUNT_TOKENS: "/v1/messages/count_tokens",
            },
            chat_caps=("max_tokens",),
            takes_x_api_key=True,
        ),
    ]
}

ANTHROPIC_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}
GOOGLE_STATUSES = {400: "INVALID_ARGUMENT", 403: "PERMISSION_DENIED", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED"}


def error_body(provider: str, api: str, refusal: Refusal) -> Any:
    status, message = refusal.status, str(refusal)
    if api in (MESSAGES, COUNT_TOKENS) or (provider, api) == ("anthropic", MODELS):
        return {"type": "error", "error": {"type": ANTHROPIC_ERROR_TYPES.get(status, "api_error"), "message": message}}
    if provider == "openrouter":
        return {"error": {"message": message, "code": status}}
    if provider == "google":
        body = {"error": {"code": status, "message": message, "status": GOOGLE_STATUSES.get(status, "UNAVAILABLE")}}
        return [body] if api == CHAT else body
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "param": None, "code": refusal.code}}
