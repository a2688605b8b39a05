"""The provider registry. Everything that differs between providers is a field here, so a new one is one entry."""

import uuid
from dataclasses import dataclass, field
from typing import Any, Literal
from urllib.parse import urlsplit

from django.conf import settings

from accounts.errors import InvalidInput

CHAT, RESPONSES, MESSAGES = "chat-completions", "responses", "messages"
API_MODES = {CHAT: "Chat Completions", RESPONSES: "Responses", MESSAGES: "Messages"}
DOWNSTREAM_PATHS = {CHAT: "/v1/chat/completions", RESPONSES: "/v1/responses", MESSAGES: "/v1/messages"}

BEARER, X_API_KEY = "bearer", "x-api-key"
AUTH_MODES = {BEARER: "Bearer", X_API_KEY: "x-api-key"}

ANTHROPIC_VERSION = {"anthropic-version": "2023-06-01"}


@dataclass(frozen=True, eq=False)
class Provider:
    id: str
    display_name: str
    description: str
    # None where the operator gives the URL.
    origin: str | None = None
    paths: dict[str, str] = field(default_factory=dict)
    default_api_mode: str = CHAT
    auth_modes: tuple[str, ...] = (BEARER,)
    models_path: str | None = None
    models_auth: Literal["bearer", "anthropic", "none"] = "bearer"
    # For a provider whose model list is public, and so proves nothing about a key.
    key_check_path: str | None = None
    # What the model list answers to a bad key.
    bad_key_statuses: tuple[int, ...] = (401, 403)
    # Comes before each id in the model list, but is no part of the model's name.
    model_id_prefix: str = ""
    catalog_strategy: Literal["provider-models", "openrouter", "none"] = "provider-models"
    openrouter_vendor: str | None = None
    # What a cache write of unknown price is charged, as a percentage of the input price.
    cache_write_percent: int = 100
    chat_output_cap: str = "max_tokens"
    session_header: str | None = None
    docs_url: str | None = None
    api_key_url: str | None = None

    @property
    def requires_custom_upstream(self) -> bool:
        return self.origin is None

    @property
    def has_catalog(self) -> bool:
        return self.catalog_strategy != "none"

    @property
    def api_modes(self) -> tuple[str, ...]:
        return tuple(self.paths or API_MODES)

    @property
    def default_auth_mode(self) -> str:
        return self.auth_modes[0]

    @property
    def endpoints(self) -> dict[str, str]:
        return {mode: f"{self.origin}{path}" for mode, path in self.paths.items()}

    @property
    def models_url(self) -> str | None:
        return self.models_path and f"{self.origin}{self.models_path}"

    @property
    def key_check_url(self) -> str | None:
        return self.key_check_path and f"{self.origin}{self.key_check_path}"

    def check_api_mode(self, api_mode: str, *, field: str = "apiMode") -> None:
        if api_mode not in self.api_modes:
            supported = ", ".join(self.api_modes)
            message = f"{self.display_name} does not offer the API mode {api_mode}. Supported: {supported}."
            raise InvalidInput(message, field=field)

    def check_auth_mode(self, auth_mode: str, *, field: str = "authMode") -> None:
        if auth_mode not in self.auth_modes:
            supported = ", ".join(self.auth_modes)
            message = f"{self.display_name} does not accept the auth header {auth_mode}. Supported: {supported}."
            raise InvalidInput(message, field=field)

    def call_headers(self, key: str, auth_mode: str, api_mode: str, *, session: str = "") -> dict[str, str]:
        """The headers of a model call. Without `session`, the call is a session of its own."""
        version = ANTHROPIC_VERSION if api_mode == MESSAGES else {}
        return auth_headers(key, auth_mode) | version | self._session(session)

    def listing_headers(self, key: str, auth_mode: str) -> dict[str, str]:
        """The headers for the model list. A public list is not shown the key."""
        if self.models_auth == "none":
            return {}
        version = ANTHROPIC_VERSION if self.models_auth == "anthropic" else {}
        return auth_headers(key, auth_mode) | version | self._session("")

    def _session(self, session: str) -> dict[str, str]:
        return {self.session_header: session or uuid.uuid4().hex} if self.session_header else {}

    def url_in_use(self, url: str) -> str:
        """A registry URL, moved to the origin that AGENTBILL_PROVIDER_ORIGINS gives. Store the registry's, not this."""
        origin: str | None = settings.PROVIDER_ORIGINS.get(self.id)
        return origin + url.removeprefix(self.origin) if origin and self.origin and self.serves(url) else url

    def serves(self, url: str) -> bool:
        return self.origin is not None and url.startswith(f"{self.origin}/")

    def to_json(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "displayName": self.display_name,
            "description": self.description,
            "docsUrl": self.docs_url,
            "apiKeyUrl": self.api_key_url,
            "authModes": list(self.auth_modes),
            "defaultAuthMode": self.default_auth_mode,
            "apiModes": list(self.api_modes),
            "defaultApiMode": self.default_api_mode,
            "endpoints": self.endpoints,
            "modelsEndpoint": self.models_url and {"url": self.models_url, "auth": self.models_auth},
            "catalogStrategy": self.catalog_strategy,
            "openRouterVendor": self.openrouter_vendor,
            "billsCacheWrites": self.cache_write_percent > 100,
            "requiresCustomUpstream": self.requires_custom_upstream,
            "sessionHeader": self.session_header,
        }


PROVIDERS = {
    provider.id: provider
    for provider in [
        Provider(
            id="openai",
            display_name="OpenAI",
            description="GPT and o-series models, billed by OpenAI.",
            origin="https://api.openai.com",
            paths={CHAT: "/v1/chat/completions", RESPONSES: "/v1/responses"},
            models_path="/v1/models",
            openrouter_vendor="openai",
            cache_write_percent=125,
            chat_output_cap="max_completion_tokens",
            docs_url="https://platform.openai.com/docs",
            api_key_url="https://platform.openai.com/api-keys",
        ),
        Provider(
            id="anthropic",
            display_name="Anthropic Claude",
            description="Claude models, billed by Anthropic.",
            origin="https://api.anthropic.com",
            paths={CHAT: "/v1/chat/completions", MESSAGES: "/v1/messages"},
            default_api_mode=MESSAGES,
            auth_modes=(BEARER, X_API_KEY),
            models_path="/v1/models",
            models_auth="anthropic",
            openrouter_vendor="anthropic",
            docs_url="https://platform.claude.com/docs",
            api_key_url="https://console.anthropic.com/settings/keys",
        ),
        Provider(
            id="openrouter",
            display_name="OpenRouter",
            description="Many vendors' models behind one key, with exact catalog prices.",
            origin="https://openrouter.ai",
            paths={CHAT: "/api/v1/chat/completions", RESPONSES: "/api/v1/responses"},
            models_path="/api/v1/models",
            models_auth="none",
            key_check_path="/api/v1/key",
            catalog_strategy="openrouter",
            cache_write_percent=200,
            docs_url="https://openrouter.ai/docs",
            api_key_url="https://openrouter.ai/settings/keys",
        ),
        Provider(
            id="google",
            display_name="Google Gemini",
            description="Gemini models, through Google's OpenAI-compatible endpoint.",
            origin="https://generativelanguage.googleapis.com",
            paths={CHAT: "/v1beta/openai/chat/completions"},
            models_path="/v1beta/openai/models",
            bad_key_statuses=(400, 401, 403),
            model_id_prefix="models/",
            openrouter_vendor="google",
            docs_url="https://ai.google.dev/gemini-api/docs/openai",
            api_key_url="https://aistudio.google.com/apikey",
        ),
        Provider(
            id="deepseek",
            display_name="DeepSeek",
            description="DeepSeek models, billed by DeepSeek.",
            origin="https://api.deepseek.com",
            paths={CHAT: "/chat/completions"},
            models_path="/models",
            openrouter_vendor="deepseek",
            docs_url="https://api-docs.deepseek.com",
            api_key_url="https://platform.deepseek.com/api_keys",
        ),
        Provider(
            id="opencode-go",
            display_name="OpenCode Go",
            description="OpenCode's coding models. It publishes no prices, so you enter them.",
            origin="https://opencode.ai",
            paths={CHAT: "/inference/go/openai/v1/chat/completions", RESPONSES: "/inference/go/openai/v1/responses"},
            models_path="/inference/go/v1/models",
            cache_write_percent=200,
            session_header="x-opencode-session",
            docs_url="https://opencode.ai/docs/go",
            api_key_url="https://opencode.ai/console",
        ),
        Provider(
            id="custom",
            display_name="Custom (OpenAI-compatible)",
            description="Any HTTPS endpoint that speaks Chat Completions, Responses or Messages.",
            auth_modes=(BEARER, X_API_KEY),
            catalog_strategy="none",
            cache_write_percent=200,
        ),
    ]
}
OPENROUTER = PROVIDERS["openrouter"]


def provider_get(provider_id: str, *, field: str = "provider") -> Provider:
    if provider_id not in PROVIDERS:
        raise InvalidInput(f"Unknown provider. Supported: {', '.join(PROVIDERS)}.", field=field)
    return PROVIDERS[provider_id]


def auth_headers(key: str, auth_mode: str) -> dict[str, str]:
    return {"x-api-key": key} if auth_mode == X_API_KEY else {"authorization": f"Bearer {key}"}


def provider_at(url: str) -> Provider | None:
    """The registry provider on that URL's host, which a Custom or static profile may point at too."""
    origin = f"https://{urlsplit(url).hostname}"
    return next((provider for provider in PROVIDERS.values() if provider.origin == origin), None)


def output_cap_field(api_mode: str, upstream_url: str) -> str:
    """The request field that caps output at a stored upstream URL."""
    if api_mode == RESPONSES:
        return "max_output_tokens"
    provider = provider_at(upstream_url)
    return provider.chat_output_cap if provider and api_mode == CHAT else "max_tokens"
