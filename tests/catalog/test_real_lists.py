"""OpenRouter's and the vendors' real lists, fetched through the simulator."""

import json
from decimal import ROUND_CEILING, Decimal

import pytest

from catalog import prices
from catalog.prices import Pricing, Tier
from catalog.providers import OPENROUTER, PROVIDERS
from catalog.selectors import CachedPrices, search
from tests.support.needs import recorded

LATER, EARLIER = "openrouter-models.json", "openrouter-models-earlier.json"
BILLED_BY_THE_SONG = {"google/lyria-3-pro-preview", "google/lyria-3-clip-preview"}


def all_entries(provider, listing=None):
    found, cursor = {}, None
    while True:
        page = search(provider, listing, cursor=cursor, limit=100)
        found |= {entry.provider_model_id: entry for entry in page.entries}
        if not (cursor := page.next_cursor):
            return found


def dearest(levels, *keys):
    published = [Decimal(level[key]) for level in levels for key in keys if key in level and level[key] != "-1"]
    return int(max(published).scaleb(12).to_integral_value(ROUND_CEILING)) if published else None


def expected(*levels):
    write = dearest(levels, "input_cache_write", "input_cache_write_1h")
    return dearest(levels, "prompt"), dearest(levels, "completion"), dearest(levels, "input_cache_read"), write


def four(level):
    return level.input, level.output, level.cache_read, level.cache_write


@pytest.mark.parametrize(("name", "count"), [(LATER, 414), (EARLIER, 340)])
def test_no_entry_is_lost_or_mispriced(load, name, count):
    load(models=recorded(name))
    entries = all_entries(OPENROUTER)
    assert len(entries) == count
    for model in json.loads(recorded(name).read_bytes())["data"]:
        entry, overrides = entries[model["id"]], model["pricing"].get("overrides", [])
        windows = [override for override in overrides if "utc_start" in override]
        tiers = [(override["min_prompt_tokens"], expected(override)) for override in overrides if not windows]
        base = (None,) * 4 if model["id"] in BILLED_BY_THE_SONG else expected(model["pricing"], *windows)
        assert four(entry.pricing) == base, model["id"]
        assert [(tier.min_prompt_tokens, four(tier)) for tier in entry.pricing.tiers] == tiers, model["id"]
        assert entry.has_conditional_pricing == bool(windows), model["id"]
        assert entry.provenance.confidence == ("exact" if entry.pricing.is_known else "unknown")


def test_the_awkward_prices(load):
    load(models=recorded(LATER))
    entries = all_entries(OPENROUTER)
    assert entries["openrouter/auto"].pricing == Pricing()
    assert {four(entry.pricing)[:2] for name, entry in entries.items() if name.endswith(":free")} == {(0, 0)}
    assert 20_834 in {entry.pricing.cache_write for entry in entries.values()}
    assert four(entries["deepseek/deepseek-v4-pro-0813"].pricing) == (1_320_000, 3_960_000, 44_000, None)
    long = {"cache_read": 600_000, "cache_write": 12_000_000, "cache_write_5m": 7_500_000}
    tier = Tier(min_prompt_tokens=200_000, input=6_000_000, output=22_500_000, **long)
    assert entries["anthropic/claude-sonnet-4.5"].pricing.tiers == (tier,)


def test_every_known_price_can_be_saved_unchanged(load):
    load(models=recorded(LATER))
    for provider in PROVIDERS.values():
        for entry in all_entries(provider).values():
            for api_mode in provider.api_modes if entry.pricing.is_known else ():
                prices.check(Pricing.from_json(entry.pricing.to_json()), provider, api_mode)


@pytest.mark.parametrize(
    ("provider", "file", "listed", "matched", "examples"),
    [
        (
            "openai",
            "openai",
            130,
            70,
            {
                "gpt-4o-2024-05-13": "openai/gpt-4o-2024-05-13",
                "gpt-5.4-mini-2026-03-17": "openai/gpt-5.4-mini",
                "gpt-5.2-chat-latest": "openai/gpt-5.2-chat",
                "gpt-3.5-turbo-1106": None,
                "gpt-4o-mini-tts": None,
            },
        ),
        (
            "anthropic",
            "anthropic",
            10,
            10,
            {"claude-opus-4-8": "anthropic/claude-opus-4.8", "claude-haiku-4-5-20251001": "anthropic/claude-haiku-4.5"},
        ),
        ("deepseek", "deepseek", 2, 2, {"deepseek-v4-pro": "deepseek/deepseek-v4-pro"}),
        (
            "google",
            "gemini",
            51,
            20,
            {"gemini-2.5-pro": "google/gemini-2.5-pro", "gemini-pro-latest": "~google/gemini-pro-latest", "aqa": None},
        ),
    ],
)
def test_vendors_listings_match_the_public_list(load, provider, file, listed, matched, examples):
    load(models=recorded(LATER))
    entries = all_entries(PROVIDERS[provider], load(provider, recorded(f"listings/{file}-models.json")))
    assert {name: entries[name].canonical_model_id for name in examples} == examples
    assert (len(entries), sum(bool(entry.canonical_model_id) for entry in entries.values())) == (listed, matched)
    assert {entry.availability for entry in entries.values()} == {"listed_for_credential"}
    assert {entry.provenance.confidence for entry in entries.values() if entry.pricing.is_known} == {"estimate"}


def test_a_later_list_replaces_the_prices_that_moved(load):
    load(models=recorded(EARLIER))
    before = all_entries(OPENROUTER)
    load(models=recorded(LATER))
    now = CachedPrices()
    moved = {
        name for name, old in before.items() if (new := now.entry(OPENROUTER, name)) and new.pricing != old.pricing
    }
    assert "anthropic/claude-sonnet-4.5" in moved
    assert "openai/gpt-4.1" not in moved


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("claude sonnet 4.5", "anthropic/claude-sonnet-4.5"),
        ("Sonnet  4-5 CLAUDE", "anthropic/claude-sonnet-4.5"),
        ("claude sonnet 5", "anthropic/claude-sonnet-5"),
        ("claude sonnet 4", "anthropic/claude-sonnet-4"),
        ("gpt 5", "openai/gpt-5"),
        ("gpt4o", "openai/gpt-4o"),
        ("gpt-4o-mini", "openai/gpt-4o-mini"),
        ("o3", "openai/o3"),
        ("gemini 2.5 pro", "google/gemini-2.5-pro"),
        ("deep seek r1", "deepseek/deepseek-r1"),
        ("haik 4.5", "anthropic/claude-haiku-4.5"),
    ],
)
def test_search_puts_the_model_that_was_meant_first(load, query, first):
    load(models=recorded(LATER))
    assert search(OPENROUTER, query=query).entries[0].provider_model_id == first
