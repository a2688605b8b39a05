"""What the simulator has been told to do, and to which requests."""

import threading
from dataclasses import dataclass
from typing import Any, Literal

import msgspec

from agentbill_site.simulator.dialects import MODEL_CALLS, Json


class Behaviour(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """docs/simulator.md describes each field."""

    text: str | None = None
    output_tokens: int | None = None
    reasoning_tokens: int = 0
    fill_cap: bool = False
    ignore_cap: bool = False
    tool: str | None = None
    tool_arguments: Json = {}
    ignore_tool_choice: bool = False

    input_tokens: int | None = None
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cache_write_1h_tokens: int = 0
    cache: bool = False
    report_usage: bool = True
    prices: Json | None = None
    any_model: bool = False

    delay: float = 0
    chunk_delay: float = 0
    deltas: int = 8
    stall: bool = False
    stall_after: int | None = None
    cut_after: int | None = None
    error_after: int | None = None

    reject_key: bool = False
    status: int = 200
    body: Any = None
    headers: dict[str, str] = {}
    redirect: str | None = None
    replay: bytes | None = None
    chunk_sizes: tuple[int, ...] = ()
    page_size: int = 1000


class Condition(msgspec.Struct, frozen=True):
    """Without `api`, it covers the three kinds of model call."""

    provider: Literal["openai", "anthropic", "openrouter", "google", "deepseek", "opencode-go", "custom"] | None = None
    api: Literal["chat-completions", "responses", "messages", "count-tokens", "models", "key", "any"] | None = None
    model: str | None = None
    key: str | None = None
    contains: str | None = None
    after_tool: bool | None = None


@dataclass
class Call:
    """One request in the log. Header names are in lower case."""

    provider: str
    api: str
    method: str
    path: str
    headers: dict[str, str]
    key: str
    body: bytes
    json: Json
    status: int | None = None
    usage: Any = None
    cost_micros: int = 0
    client_left: bool = False

    def meets(self, condition: Condition) -> bool:
        return (
            (self.api in MODEL_CALLS if condition.api is None else condition.api in (self.api, "any"))
            and condition.provider in (None, self.provider)
            and condition.model in (None, self.json.get("model"))
            and condition.key in (None, self.key)
            and (condition.contains is None or condition.contains.encode() in self.body)
            and (condition.after_tool is None or condition.after_tool == self._has_tool_result())
        )

    def _has_tool_result(self) -> bool:
        return any(mark in self.body for mark in (b'"tool_call_id"', b'"function_call_output"', b'"tool_use_id"'))


@dataclass
class Rule:
    condition: Condition
    changes: Json
    # None for a standing rule.
    times: int | None


class Rules:
    def __init__(self) -> None:
        self._rules: list[Rule] = []
        self._lock = threading.Lock()

    def add(self, told: Json, times: int | None) -> None:
        """`told` mixes fields of Condition and Behaviour. Raises msgspec.ValidationError on any other."""
        changes = {name: value for name, value in told.items() if name not in Condition.__struct_fields__}
        behaviour = msgspec.convert(changes, Behaviour)
        rule = Rule(msgspec.convert(told, Condition), {name: getattr(behaviour, name) for name in changes}, times)
        with self._lock:
            self._rules.append(rule)

    def behaviour_for(self, call: Call) -> Behaviour:
        """Every standing rule that matches, later ones winning, and over those the oldest counted rule that does."""
        with self._lock:
            matching = [rule for rule in self._rules if rule.times != 0 and call.meets(rule.condition)]
            changes = {name: value for rule in matching if rule.times is None for name, value in rule.changes.items()}
            for rule in matching:
                if rule.times:
                    rule.times -= 1
                    changes |= rule.changes
                    break
        return Behaviour(**changes)
