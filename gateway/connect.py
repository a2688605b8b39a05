"""The Connect page: the settings that point each client at a profile."""

import json
import shlex
from collections.abc import Callable
from typing import Any, NamedTuple

from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET

from accounts.http import MemberRequest
from catalog.providers import API_MODES, CHAT, DOWNSTREAM_PATHS, MESSAGES, RESPONSES
from models_app.operations import in_order
from models_app.routes import Route, account_routes

KEY_VARIABLE = "AGENTBILL_API_KEY"
TASK = "my-first-run"
GREETING = "Say hello."
ANSWER_TOKENS = 1024


class Snippet(NamedTuple):
    # What to do with it.
    instruction: str
    code: str


def quoted(text: str) -> str:
    """A string that Python and TOML read alike."""
    return json.dumps(text, ensure_ascii=False)


def claude_code(route: Route) -> list[Snippet]:
    lines = [
        f"export ANTHROPIC_BASE_URL={shlex.quote(settings.PUBLIC_URL)}",
        f'export ANTHROPIC_AUTH_TOKEN="${KEY_VARIABLE}"',
        f"export ANTHROPIC_MODEL={shlex.quote(route.profile_id)}",
        "claude",
    ]
    return [Snippet("Run in your project's folder. Each session is a run of its own.", "\n".join(lines))]


def codex(route: Route) -> list[Snippet]:
    # Dotted keys, because a [table] would swallow the settings that follow it in the file.
    lines = [
        f"model = {quoted(route.profile_id)}",
        *([f"model_context_window = {route.context_window}"] if route.context_window else []),
        'model_provider = "agentbill"',
        f"model_providers.agentbill.name = {quoted(f'AgentBill: {route.display_name}')}",
        f"model_providers.agentbill.base_url = {quoted(f'{settings.PUBLIC_URL}/v1')}",
        f"model_providers.agentbill.env_key = {quoted(KEY_VARIABLE)}",
    ]
    return [
        Snippet("Put this at the top of ~/.codex/config.toml, in place of any model lines.", "\n".join(lines)),
        Snippet("Run in your project's folder. Each session is a run of its own.", "codex"),
    ]


def opencode(route: Route) -> list[Snippet]:
    # OpenCode expands {env:…} and {file:…} anywhere in the file, so a name keeps no braces.
    model: dict[str, Any] = {"name": route.display_name.replace("{", "(").replace("}", ")")}
    if route.context_window and route.model_max_output_tokens:
        model["limit"] = {"context": route.context_window, "output": route.model_max_output_tokens}
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "name": "AgentBill",
        "options": {"baseURL": f"{settings.PUBLIC_URL}/v1", "apiKey": f"{{env:{KEY_VARIABLE}}}"},
        "models": {route.profile_id: model},
    }
    config = {"model": f"agentbill/{route.profile_id}", "provider": {"agentbill": provider}}
    return [
        Snippet("Save as opencode.json in your project's folder.", json.dumps(config, indent=2, ensure_ascii=False)),
        Snippet("Run there. Each session is a run of its own.", "opencode"),
    ]


def _first_call(route: Route) -> dict[str, Any]:
    if route.api_mode == RESPONSES:
        return {"model": route.profile_id, "input": GREETING}
    cap = {"max_tokens": ANSWER_TOKENS} if route.api_mode == MESSAGES else {}
    return {"model": route.profile_id, **cap, "messages": [{"role": "user", "content": GREETING}]}


def python_sdk(route: Route) -> list[Snippet]:
    package, client, path, method, text = {
        CHAT: ("openai", "OpenAI", "/v1", "chat.completions", "choices[0].message.content"),
        RESPONSES: ("openai", "OpenAI", "/v1", "responses", "output_text"),
        MESSAGES: ("anthropic", "Anthropic", "", "messages", "content[-1].text"),
    }[route.api_mode]
    lines = [
        f"import os\n\nfrom {package} import {client}\n",
        f"client = {client}(",
        f"    base_url={quoted(settings.PUBLIC_URL + path)},",
        f"    api_key=os.environ[{quoted(KEY_VARIABLE)}],",
        f'    default_headers={{"x-agentbill-task": {quoted(TASK)}}},',
        f")\nanswer = client.{method}.create(",
        *(f"    {name}={json.dumps(value)}," for name, value in _first_call(route).items()),
        f")\nprint(answer.{text})",
    ]
    instruction = f"Run with Python, after pip install {package}. Calls that name the same task share one ceiling."
    return [Snippet(instruction, "\n".join(lines))]


def curl(route: Route) -> list[Snippet]:
    lines = [
        f"curl {shlex.quote(settings.PUBLIC_URL + DOWNSTREAM_PATHS[route.api_mode])}",
        f'-H "Authorization: Bearer ${KEY_VARIABLE}"',
        "-H 'Content-Type: application/json'",
        f"-H 'x-agentbill-task: {TASK}'",
        f"-d {shlex.quote(json.dumps(_first_call(route)))}",
    ]
    return [Snippet("Run in a shell. Calls that name the same task share one ceiling.", " \\\n  ".join(lines))]


class Client(NamedTuple):
    name: str
    api_modes: tuple[str, ...]
    snippets: Callable[[Route], list[Snippet]]

    @property
    def needs(self) -> str:
        return " or ".join(API_MODES[mode] for mode in self.api_modes)


CLIENTS = [
    Client("Claude Code", (MESSAGES,), claude_code),
    Client("Codex", (RESPONSES,), codex),
    Client("OpenCode", (CHAT,), opencode),
    Client("OpenAI SDK", (CHAT, RESPONSES), python_sdk),
    Client("Anthropic SDK", (MESSAGES,), python_sdk),
    Client("curl", tuple(API_MODES), curl),
]


@require_GET
def connect(request: MemberRequest) -> HttpResponse:
    routes = sorted(account_routes(request.account.pk).values(), key=lambda to: (not to.usable, to.display_name))
    asked = request.GET.get("profile", "")
    route = next((to for to in routes if to.profile_id == asked or not asked), None)
    context: dict[str, Any] = {
        "choices": [(to.profile_id, f"{to.display_name} ({to.profile_id}, {API_MODES[to.api_mode]})") for to in routes],
        "others": [client for client in CLIENTS if not route or route.api_mode not in client.api_modes],
    }
    if route:
        context |= {
            # Not the route itself, which holds the provider's key.
            "profile_id": route.profile_id,
            "problem": route.unusable and route.unusable.message,
            "operations": in_order(route.operations),
            "allow_shell": route.allow_shell,
            "export": f"export {KEY_VARIABLE}=agb_...",
            "clients": [(one.name, one.snippets(route)) for one in CLIENTS if route.api_mode in one.api_modes],
        }
    return render(request, "gateway/connect.html", context)
