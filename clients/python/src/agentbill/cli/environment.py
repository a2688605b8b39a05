"""What a command is started with: a lease, and no variable that would let it spend elsewhere."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from urllib.parse import urlsplit

from agentbill.answers import Lease

PROVIDERS = (
    "OPENAI|ANTHROPIC|CLAUDE|CODEX|OPENCODE|OPENROUTER|GEMINI|GENAI|VERTEX|VERTEXAI|BEDROCK|AZURE_AI|DEEPSEEK|"
    "MISTRAL|GROQ|XAI|COHERE|TOGETHER|FIREWORKS|PERPLEXITY|CEREBRAS|REPLICATE|HF|HUGGINGFACE|LITELLM|AI_GATEWAY"
)
PROVIDER_NAME = re.compile(rf"(^|_)({PROVIDERS})_|_({PROVIDERS})$")
SECRET_NAME = re.compile(r"(^|_)(KEY|APIKEY|TOKEN|SECRET|CREDENTIALS?|AUTH)(_|$)")
ROUTE_NAME = re.compile(r"(^|_)(URL|BASE|ENDPOINT|HOST|SOCKET|PROXY|HEADERS|USE|TYPE)(_|$)")
# No list of providers is complete, but nearly all of them name their key this way.
ANY_API_KEY_NAME = re.compile(r"(^|_)API_?KEY(_|$)")
# With these, a command could sign in and raise its own cap, or decrypt the providers' keys.
SERVER_SECRET_NAMES = ("AGENTBILL_ADMIN_PASSWORD", "AGENTBILL_SECRET_KEY", "SECRET_KEYRING", "SECRET_KEYRING_FILE")
PROVIDER_KEY = re.compile(r"(Bearer )?(sk-|gsk_|xai-|AIza)[\w-]{20,}")
# An enclosing run's lease counts too: with it, a child could spend past its own cap.
AGENTBILL_TOKEN = re.compile(r"ag[bl]_[A-Za-z0-9_-]{32,}")
SHORTEST_SECRET = 16

OPENCODE_PACKAGES = {
    "chat-completions": "@ai-sdk/openai-compatible",
    "responses": "@ai-sdk/openai",
    "messages": "@ai-sdk/anthropic",
}


def withheld(inherited: Mapping[str, str], keep: Collection[str]) -> set[str]:
    """The names of the variables that the command must not see."""
    optional = {name: value.strip() for name, value in inherited.items() if name not in keep}
    secrets = {name for name, value in optional.items() if _is_secret(name.upper(), value)}
    values = [optional[name] for name in secrets if len(optional[name]) >= SHORTEST_SECRET]
    copies = {name for name, value in optional.items() if any(secret in value for secret in values)}
    routes = {name for name in optional if PROVIDER_NAME.search(name.upper()) and ROUTE_NAME.search(name.upper())}
    return secrets | copies | routes | {name for name, value in inherited.items() if AGENTBILL_TOKEN.search(value)}


def _is_secret(name: str, value: str) -> bool:
    is_providers = PROVIDER_NAME.search(name) and SECRET_NAME.search(name)
    return name in SERVER_SECRET_NAMES or bool(
        is_providers or ANY_API_KEY_NAME.search(name) or PROVIDER_KEY.fullmatch(value)
    )


def lease_variables(lease: Lease, base_url: str, program: str) -> dict[str, str]:
    """Both API families point at the gateway, so that a call in the wrong one is refused and not sent elsewhere."""
    variables = {
        "AGENTBILL_API_KEY": lease.lease_token,
        "AGENTBILL_BASE_URL": base_url,
        "AGENTBILL_TASK_REF": lease.task_ref,
        "AGENTBILL_PROFILE": lease.profile_id,
        "AGENTBILL_MODEL": lease.model,
        "OPENAI_API_KEY": lease.lease_token,
        "OPENAI_BASE_URL": f"{base_url}/v1",
        "OPENAI_API_BASE": f"{base_url}/v1",
        "ANTHROPIC_AUTH_TOKEN": lease.lease_token,
        "ANTHROPIC_BASE_URL": base_url,
        "OPENCODE_CONFIG_CONTENT": _opencode_config(lease, base_url),
    }
    if lease.api_mode == "messages":
        variables["ANTHROPIC_MODEL"] = lease.model
    # Many libraries read only this one. Claude Code needs none, and asks the user to confirm each new value.
    if Path(program).name != "claude":
        variables["ANTHROPIC_API_KEY"] = lease.lease_token
    return variables


def proxy_exemption(inherited: Mapping[str, str], base_url: str) -> dict[str, str]:
    """A proxy would see a lease that travels over plain HTTP, and could not reach a server on loopback."""
    url = urlsplit(base_url)
    if url.scheme != "http" or not any(
        name.lower() in ("http_proxy", "https_proxy", "all_proxy") for name in inherited
    ):
        return {}
    listed = inherited.get("no_proxy") or inherited.get("NO_PROXY")
    hosts = listed if listed == "*" else ",".join(filter(None, [listed, url.hostname]))
    return {"NO_PROXY": hosts, "no_proxy": hosts}


def _opencode_config(lease: Lease, base_url: str) -> str:
    provider = {
        "name": "AgentBill",
        "npm": OPENCODE_PACKAGES[lease.api_mode],
        "options": {"baseURL": f"{base_url}/v1", "apiKey": "{env:AGENTBILL_API_KEY}"},
        "models": {lease.model: {}},
    }
    models = dict.fromkeys(("model", "small_model"), f"agentbill/{lease.model}")
    return json.dumps({"provider": {"agentbill": provider}, "enabled_providers": ["agentbill"], **models})


def command_line(command: Sequence[str], lease: Lease, base_url: str) -> list[str]:
    """Codex takes its provider from options or a file. Left alone, it would use the user's own sign-in."""
    if Path(command[0]).name != "codex":
        return list(command)
    settings = {
        "model": lease.model,
        "model_provider": "agentbill",
        "model_providers.agentbill.name": "AgentBill",
        "model_providers.agentbill.base_url": f"{base_url}/v1",
        "model_providers.agentbill.env_key": "AGENTBILL_API_KEY",
    }
    options = [word for name, value in settings.items() for word in ("-c", f"{name}={json.dumps(value)}")]
    return [command[0], *options, *command[1:]]
