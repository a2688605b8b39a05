"""The models that each provider lists, and what they cost. Prices come from the list in OpenRouter's format."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

from agentbill_site.simulator.dialects import Json, Refusal


def _model(model_id: str, name: str, context: int, output: int, pricing: Json) -> Json:
    return {
        "id": model_id,
        "name": name,
        "context_length": context,
        "architecture": {"input_modalities": ["text", "image"], "output_modalities": ["text"]},
        "pricing": pricing,
        "top_provider": {"context_length": context, "max_completion_tokens": output},
        "supported_parameters": ["max_tokens", "reasoning", "tool_choice", "tools"],
        "expiration_date": None,
    }


def _prices(*dollars_per_token: str) -> Json:
    keys = ("prompt", "completion", "input_cache_read", "input_cache_write", "input_cache_write_1h")
    return dict(zip(keys, dollars_per_token, strict=False))


SONNET = _prices("0.000003", "0.000015", "0.0000003", "0.00000375", "0.000006")
LONG_TIER = {"min_prompt_tokens": 200_000, **_prices("0.000006", "0.0000225", "0.0000006", "0.0000075", "0.000012")}
# Claude Sonnet 4.6 is real, at its list prices. The other models and their prices are invented.
BUILT_IN = [
    _model("anthropic/claude-sonnet-4.6", "Anthropic: Claude Sonnet 4.6", 1_000_000, 128_000, SONNET),
    _model("anthropic/claude-sim-long", "Claude Sim Long", 1_000_000, 128_000, {**SONNET, "overrides": [LONG_TIER]}),
    _model("openai/gpt-sim", "GPT Sim", 400_000, 128_000, _prices("0.000002", "0.00001", "0.0000002", "0.0000025")),
    _model("openai/gpt-sim-mini", "GPT Sim Mini", 400_000, 128_000, _prices("0.0000002", "0.000001", "0.00000002")),
    _model("google/gemini-sim", "Gemini Sim", 1_000_000, 65_536, _prices("0.000001", "0.000004", "0.0000001")),
    _model("deepseek/deepseek-sim", "DeepSeek Sim", 1_000_000, 128_000, _prices("0.0000005", "0.000002", "0.00000005")),
    _model("sim/sim-small:free", "Sim Small (free)", 32_000, 8_192, _prices("0", "0")),
    _model("sim/sim-router", "Sim Router", 1_000_000, 128_000, _prices("-1", "-1")),
]
# Stands in for a model that has no price in the list.
UNPRICED = BUILT_IN[0]


class Listings:
    def __init__(self) -> None:
        self._given: dict[str, list[Json]] = {"openrouter": BUILT_IN, "opencode-go": [{"id": "sim-coder"}]}
        self._served: dict[str, dict[str, Json]] = {}

    def replace(self, provider: str, source: Path | list[Json]) -> None:
        found = json.loads(source.read_bytes()) if isinstance(source, Path) else {"data": source}
        if not (isinstance(found, dict) and isinstance(found.get("data"), list)):
            raise ValueError(f'{source} is not a model list: it has no "data" array.')
        self._given[provider] = found["data"]
        self._served = {}

    def entries(self, provider: str) -> list[Json]:
        """A vendor lists its own share of OpenRouter's models, unless it was given a list."""
        if provider in self._given:
            return self._given[provider]
        return [_vendor_entry(provider, name, model) for name, model in self._share(provider).items()]

    def page(self, provider: str, query: Mapping[str, str], page_size: int) -> Json:
        entries = self.entries(provider)
        if provider != "anthropic":
            return {"data": entries} if provider == "openrouter" else {"object": "list", "data": entries}
        ids, limit, after = [entry["id"] for entry in entries], query.get("limit", "20"), query.get("after_id")
        if not (limit.isdecimal() and 1 <= int(limit) <= 1000) or after not in (None, *ids):
            raise Refusal(400, "limit must be from 1 to 1000, and after_id a model's id")
        start = ids.index(after) + 1 if after else 0
        end = start + min(int(limit), page_size)
        shown = ids[start:end] or [None]
        return {"data": entries[start:end], "has_more": end < len(ids), "first_id": shown[0], "last_id": shown[-1]}

    def find(self, provider: str, model: str) -> Json | None:
        """The model's limits and prices, if that provider serves it. The custom provider serves any name."""
        if provider not in self._served:
            priced = {_plain(entry["id"].partition("/")[2]): entry for entry in self._given["openrouter"]}
            self._served[provider] = {
                (name := entry["id"].removeprefix("models/")): entry
                if "pricing" in entry
                else priced.get(_plain(name), UNPRICED)
                for entry in self.entries(provider)
            }
        return UNPRICED if provider == "custom" else self._served[provider].get(model.removeprefix("models/"))

    def _share(self, provider: str) -> dict[str, Json]:
        named = ((model["id"].partition("/"), model) for model in self._given["openrouter"])
        return {name: model for (vendor, _, name), model in named if vendor == provider and ":" not in name}


def _plain(name: str) -> str:
    return re.sub(r"-\d{8}$", "", name).replace(".", "-")


def _vendor_entry(provider: str, name: str, model: Json) -> Json:
    display_name = model.get("name", name).rpartition(": ")[2]
    if provider == "anthropic":
        return {
            "type": "model",
            "id": name.replace(".", "-"),
            "display_name": display_name,
            "created_at": "2026-01-01T00:00:00Z",
            "max_input_tokens": model.get("context_length"),
            "max_tokens": model.get("top_provider", {}).get("max_completion_tokens"),
        }
    if provider == "google":
        return {"id": f"models/{name}", "object": "model", "owned_by": provider, "display_name": display_name}
    return {"id": name, "object": "model", "created": 1_767_225_600, "owned_by": provider}
