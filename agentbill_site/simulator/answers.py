"""Decides what a model call produces and costs, whatever its API family, or refuses it as that provider would."""

import math
import time
import uuid
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import msgspec

from agentbill_site.simulator import metering
from agentbill_site.simulator.dialects import CHAT, DIALECTS, MESSAGES, RESPONSES, Json, Refusal
from agentbill_site.simulator.listings import UNPRICED, Listings
from agentbill_site.simulator.metering import BYTES_PER_TOKEN, Memory, Usage
from agentbill_site.simulator.rules import Behaviour, Call

DEFAULT_TEXT = "OK, this is a simulated answer."
ONE_TOKEN = "sim "


@dataclass
class Answer:
    call: Call
    behaviour: Behaviour
    text: str
    tool: str | None
    hit_cap: bool
    choices: int
    usage: Usage
    dollars: Decimal
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    created: int = field(default_factory=lambda: int(time.time()))

    @property
    def model(self) -> str:
        return str(self.call.json["model"])

    @property
    def arguments(self) -> str:
        return msgspec.json.encode(self.behaviour.tool_arguments).decode()

    def pieces(self) -> list[str]:
        """The text, or the tool's arguments, as a stream delivers it."""
        whole = self.arguments if self.tool else self.text
        size = max(BYTES_PER_TOKEN, math.ceil(len(whole) / max(self.behaviour.deltas, 1)))
        return [whole[start : start + size] for start in range(0, len(whole), size)]


def count_prompt(call: Call) -> int:
    return sum(part.tokens for part in metering.prompt_parts(call.json)) + _tool_prompt(call)


def find_model(call: Call, behaviour: Behaviour, listings: Listings) -> Json:
    name = call.json["model"]
    if model := listings.find(call.provider, name) or (UNPRICED if behaviour.any_model else None):
        return model
    status = 400 if call.api == RESPONSES else DIALECTS[call.provider].unknown_model_status
    raise Refusal(status, f"The model `{name}` does not exist or you do not have access to it.", "model_not_found")


def generate(call: Call, behaviour: Behaviour, listings: Listings, memory: Memory) -> Answer:
    model = find_model(call, behaviour, listings)
    _check_fields(call, model)
    cap, tool = _cap(call, model), _tool(call, behaviour)
    usage = _prompt_usage(call, behaviour, model, memory)
    if usage.prompt > (window := model.get("context_length") or math.inf):
        raise Refusal(400, f"prompt is too long: {usage.prompt} tokens > {window} maximum", "context_length_exceeded")

    text = DEFAULT_TEXT if behaviour.text is None else behaviour.text
    natural = metering.text_tokens(tool + msgspec.json.encode(behaviour.tool_arguments).decode() if tool else text)
    wanted = natural + behaviour.reasoning_tokens if behaviour.output_tokens is None else behaviour.output_tokens
    produced = cap if behaviour.fill_cap else wanted if behaviour.ignore_cap else min(wanted, cap)
    reasoning = min(behaviour.reasoning_tokens, produced)
    if behaviour.text is None and (behaviour.fill_cap or behaviour.output_tokens is not None):
        text = ONE_TOKEN * (produced - reasoning)
    elif produced < wanted:
        text = text[: (produced - reasoning) * BYTES_PER_TOKEN]
    if produced < wanted:
        tool = None
    hit_cap = not tool and (behaviour.fill_cap or produced < wanted)

    choices = call.json.get("n") or 1 if call.api == CHAT else 1
    usage.output, usage.reasoning = produced * choices, reasoning * choices
    pricing = behaviour.prices or model["pricing"]
    # A router lists -1, and bills for whichever model answered.
    dollars = metering.dollars(UNPRICED["pricing"] if pricing["prompt"] == "-1" else pricing, usage)
    if call.json.get("service_tier") == "priority" or call.json.get("speed") == "fast":
        dollars *= 2
    answer = Answer(call, behaviour, text, tool, hit_cap, choices, usage, dollars)
    if call.api == RESPONSES and call.json.get("store") is not False:
        memory.store(f"resp_{answer.id}", usage.prompt + usage.output)
    return answer


def _check_fields(call: Call, model: Json) -> None:
    body, provider = call.json, call.provider
    if call.api != RESPONSES and not body.get("messages"):
        raise Refusal(400, "messages: at least one message is required")
    if call.api == RESPONSES and "messages" in body:
        raise Refusal(400, "Unsupported parameter: 'messages'. Use 'input'.", "unsupported_parameter")
    if call.api == MESSAGES:
        if "max_tokens" not in body:
            raise Refusal(400, "max_tokens: Field required")
        budget = (body.get("thinking") or {}).get("budget_tokens")
        if budget is not None and not 1024 <= budget < body["max_tokens"]:
            raise Refusal(400, "`thinking.budget_tokens` must be at least 1024 and less than `max_tokens`")
    if (provider, call.api) == ("openai", CHAT):
        if "max_tokens" in body and "reasoning" in model.get("supported_parameters", []):
            message = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
            raise Refusal(400, message, "unsupported_parameter")
        if body.get("stream_options") and not body.get("stream"):
            raise Refusal(400, "The 'stream_options' parameter is only allowed when 'stream' is enabled.")
    if body.get("n") not in (None, *range(1, 2 if provider == "anthropic" else 129)):
        raise Refusal(400, "n is out of range")
    if provider == "google" and "store" in body:
        raise Refusal(400, 'Invalid JSON payload received. Unknown name "store": Cannot find field.')
    if provider == "openrouter" and (body.get("store") or body.get("previous_response_id")):
        raise Refusal(400, "store and previous_response_id are not supported")


def _cap(call: Call, model: Json) -> int:
    fields = {CHAT: DIALECTS[call.provider].chat_caps, RESPONSES: ("max_output_tokens",), MESSAGES: ("max_tokens",)}
    longest: int = model.get("top_provider", {}).get("max_completion_tokens") or 128_000
    name = next((name for name in fields[call.api] if call.json.get(name) is not None), None)
    if name is None:
        return longest
    cap, shortest = call.json[name], 16 if call.api == RESPONSES else 1
    too_long = call.provider in ("openai", "anthropic") and isinstance(cap, int) and cap > longest
    if type(cap) is not int or cap < shortest or too_long:
        raise Refusal(400, f"{name} must be a whole number from {shortest} to {longest}, not {cap}")
    return min(cap, longest)


def _tool(call: Call, behaviour: Behaviour) -> str | None:
    """The tool to call: one that the request forces, else the one told, if the request offers it."""
    offered = [name for tool in call.json.get("tools") or [] if (name := tool.get("function", tool).get("name"))]
    choice: Any = call.json.get("tool_choice") or "auto"
    kind = choice["type"] if isinstance(choice, dict) else choice
    told = behaviour.tool if behaviour.tool in offered else None
    if kind in ("auto", "allowed_tools") or behaviour.ignore_tool_choice:
        return told
    if kind == "none":
        return None
    forced = (
        told or next(iter(offered), None) if kind in ("required", "any") else choice.get("function", choice)["name"]
    )
    if forced not in offered:
        raise Refusal(400, "tool_choice asks for a tool that is not in tools")
    return forced


def _tool_prompt(call: Call) -> int:
    return metering.TOOL_PROMPT_TOKENS if call.provider == "anthropic" and call.json.get("tools") else 0


def _prompt_usage(call: Call, behaviour: Behaviour, model: Json, memory: Memory) -> Usage:
    if behaviour.input_tokens is not None:
        cached = behaviour.cache_read_tokens, behaviour.cache_write_tokens, behaviour.cache_write_1h_tokens
        return Usage(behaviour.input_tokens, *cached)
    parts = metering.prompt_parts(call.json)
    by_request = call.api == MESSAGES or (call.provider == "openrouter" and model["id"].startswith("anthropic/"))
    breakpoints: dict[int, str] = {}
    if behaviour.cache and (call.provider, call.api) != ("anthropic", CHAT):
        if by_request:
            breakpoints = {index: part.breakpoint for index, part in enumerate(parts) if part.breakpoint}
        if at_end := metering.lifetime(call.json) if by_request else "5m":
            breakpoints[len(parts) - 1] = at_end
    usage = memory.through_cache(f"{call.provider} {call.key} {call.json['model']}", parts, breakpoints)
    if not by_request and not (call.provider in ("openai", "openrouter") and "input_cache_write" in model["pricing"]):
        usage.input, usage.cache_write = usage.input + usage.cache_write, 0
    if previous := call.json.get("previous_response_id"):
        if previous not in memory.stored_tokens:
            raise Refusal(400, f"Previous response with id '{previous}' not found.", "previous_response_not_found")
        usage.input += memory.stored_tokens[previous]
    usage.input += _tool_prompt(call)
    return usage
