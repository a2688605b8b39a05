"""How a published entry becomes a catalog entry: prices, tiers, capabilities and matching."""

from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from catalog.entries import entry_of
from catalog.matching import Matcher
from catalog.parsing import Model, listed_models, price, public_models
from catalog.providers import PROVIDERS

BASE = {"prompt": "0.000001", "completion": "0.000002"}


def entry(provider="openrouter", pricing=None, **fields):
    [public] = public_models([{"id": "vendor/m", "pricing": {**BASE, **(pricing or {})}, **fields}])
    return entry_of(PROVIDERS[provider], Model("m"), public, retrieved_at=7, availability="public_catalog")


def tier(threshold, **fields):
    return {"min_prompt_tokens": threshold, "prompt": "0.000002", "completion": "0.000004", **fields}


@pytest.mark.parametrize(
    ("published", "micros"),
    [
        *[("0.000003", 3_000_000), (Decimal("3e-6"), 3_000_000), ("1e-13", 1), ("0", 0), (0, 0)],
        ("0.0000000208333333333333", 20_834),
        ("0.000001" + "0" * 40 + "1", 1_000_001),
        *[(bad, None) for bad in ("-1", None, "", "free", "NaN", True, "1e999", "1e9999999999", "0." + "1" * 64, [1])],
    ],
)
def test_a_price_is_converted_exactly_or_is_unknown(published, micros):
    assert price(published) == micros


def test_the_dearer_cache_write_is_the_price_and_the_cheaper_is_kept_beside_it():
    both = entry(pricing={"input_cache_write": "0.00000125", "input_cache_write_1h": "0.000002"}).pricing
    one = entry(pricing={"input_cache_write": "0.00000125"}).pricing
    assert (both.cache_write, both.cache_write_5m) == (2_000_000, 1_250_000)
    assert (one.cache_write, one.cache_write_5m, one.cache_read) == (1_250_000, None, None)


def test_tiers_are_sorted_and_inherit_nothing():
    found = entry(pricing={"input_cache_read": "0.0000001", "overrides": [tier(200, audio="1"), tier(100)]})
    assert [(one.min_prompt_tokens, one.cache_read) for one in found.pricing.tiers] == [(100, None), (200, None)]
    assert not found.has_conditional_pricing


@pytest.mark.parametrize(
    "others",
    [
        [tier(200, region="eu")],
        [{"min_prompt_tokens": 200, "prompt": "0.000002"}],
        [tier(100)],
        [tier(200), tier(300), tier(400), tier(500)],
        [tier(200, completion="0.000003")],
        [tier(10_000_001)],
        [tier("200")],
        ["nonsense"],
    ],
)
def test_tiers_are_all_or_nothing(others):
    found = entry(pricing={"overrides": [tier(100), *others]})
    assert (found.pricing.tiers, found.has_conditional_pricing, found.pricing.input) == ((), True, 1_000_000)


def test_tiers_are_judged_with_the_selected_providers_cache_defaults():
    pricing = {"input_cache_write": "0.000003", "overrides": [tier(100)]}
    assert len(entry("openrouter", pricing).pricing.tiers) == 1
    assert entry("deepseek", pricing).has_conditional_pricing


def test_the_dearest_time_of_day_is_listed_and_marked():
    peak, night = {"prompt": "0.000005"}, {"prompt": "0.0000001", "completion": "0.0000001"}
    windows = [{"utc_start": 100, "utc_end": 400, **peak}, {"utc_start": 400, "utc_end": 100, **night}]
    found = entry(pricing={"overrides": windows})
    assert (found.pricing.input, found.pricing.output, found.has_conditional_pricing) == (5_000_000, 2_000_000, True)


def test_a_fee_per_request_is_marked_as_conditional():
    assert [entry(pricing={"request": fee}).has_conditional_pricing for fee in ("0.005", "0")] == [True, False]


def test_an_entry_has_the_documented_shape():
    facts = {"name": "M", "context_length": 9, "top_provider": {"max_completion_tokens": 3}}
    assert entry("openai", expiration_date="1970-01-02", supported_parameters=["tools"], **facts).to_json() == {
        "provider": "openai",
        "providerModelId": "m",
        "displayName": "M",
        "canonicalModelId": "vendor/m",
        "contextWindow": 9,
        "maxOutputTokens": 3,
        "expiresAt": 86_400_000,
        "capabilities": {"tools": "reported", "reasoning": "unknown", "vision": "unknown"},
        "availability": "public_catalog",
        "pricing": {
            "inputMicrosPerMillionTokens": 1_000_000,
            "outputMicrosPerMillionTokens": 2_000_000,
            "cacheReadMicrosPerMillionTokens": None,
            "cacheWriteMicrosPerMillionTokens": None,
            "hasConditionalPricing": False,
            "provenance": {
                "source": "openrouter",
                "sourceModelId": "vendor/m",
                "retrievedAt": 7,
                "confidence": "estimate",
            },
        },
    }


def test_openrouters_own_entries_are_exact_and_can_lack_a_capability():
    found = entry(supported_parameters=["include_reasoning"])
    assert found.provenance.confidence == "exact"
    assert found.to_json()["capabilities"] == {"tools": "unsupported", "reasoning": "reported", "vision": "unknown"}


def test_a_price_that_varies_has_no_source():
    provenance = entry(pricing={"prompt": "-1", "completion": "-1"}).provenance
    assert (provenance.source, provenance.confidence) == ("none", "unknown")


def test_malformed_and_repeated_entries_are_skipped():
    entries = [
        None,
        {},
        {"id": 5},
        {"id": " "},
        {"id": "x" * 301},
        {"id": "models/a", "display_name": "A"},
        {"id": "a"},
    ]
    assert listed_models(PROVIDERS["google"], entries) == [Model("a", "A")]


FIELDS = st.sampled_from(
    [
        "pricing",
        "overrides",
        "prompt",
        "completion",
        "min_prompt_tokens",
        "utc_start",
        "name",
        "architecture",
        "output_modalities",
        "top_provider",
        "context_length",
        "expiration_date",
        "supported_parameters",
        "capabilities",
        "thinking",
    ]
)
LEAVES = st.sampled_from([None, True, -1, 0, 5, 10**30, "", "0.000001", "0001-01-01", "x"])
JUNK = st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(FIELDS, inner), max_leaves=12)


@given(st.dictionaries(FIELDS, JUNK, max_size=4))
def test_no_odd_field_loses_an_entry(fields):
    entries = [{"id": "m", **fields}, {"id": "n", "pricing": {**BASE, "overrides": [fields]}}]
    assert len(public_models(entries)) == len(listed_models(PROVIDERS["openai"], entries)) == 2


@pytest.mark.parametrize(
    ("provider", "model", "matched"),
    [
        ("anthropic", "Claude-X-4-5", "anthropic/claude-x-4.5"),
        ("anthropic", "claude-x-4-5-20250929", "anthropic/claude-x-4.5"),
        ("anthropic", "claude-x-4-5-latest", "anthropic/claude-x-4.5"),
        ("anthropic", "claude-x-4", None),
        ("anthropic", "claude-free", None),
        ("anthropic", "twin-1.2", "anthropic/twin-1.2"),
        ("anthropic", "Twin-1-2", None),
        ("anthropic", "twin-1-2-20250101", None),
        ("openai", "claude-x-4.5", None),
        ("opencode-go", "claude-x-4.5", None),
        ("openrouter", "anthropic/claude-free:free", "anthropic/claude-free:free"),
        ("openrouter", "anthropic/claude-x-4-5", None),
    ],
)
def test_an_id_matches_its_own_vendors_entry_or_nothing(provider, model, matched):
    names = ["claude-x-4.5", "claude-free:free", "twin-1.2", "twin-1-2"]
    found = Matcher(PROVIDERS[provider], [Model(f"anthropic/{name}") for name in names]).match(model)
    assert (found and found.id) == matched
