import re
from dataclasses import replace

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from accounts.errors import InvalidInput, InvalidRequest
from catalog.prices import Tokens, cost
from catalog.providers import OPENROUTER, PROVIDERS
from catalog.selectors import CachedPrices, entry_for, search

OPENAI, ANTHROPIC = PROVIDERS["openai"], PROVIDERS["anthropic"]


def ids(page):
    return [entry.provider_model_id for entry in page.entries]


def test_a_vendors_ids_come_from_its_listing_and_its_prices_from_the_public_list(load):
    load()
    listing = load("anthropic", [{"id": "claude-sonnet-4-6-20260217", "max_input_tokens": 200_000}, {"id": "new"}])
    sonnet, new = search(ANTHROPIC, listing).entries
    assert (sonnet.provider_model_id, sonnet.availability) == ("claude-sonnet-4-6-20260217", "listed_for_credential")
    assert (sonnet.pricing.input, sonnet.context_window, sonnet.max_output_tokens) == (3_000_000, 200_000, 128_000)
    assert (new.pricing.input, new.canonical_model_id, new.provenance.source) == (None, None, "none")
    assert entry_for(ANTHROPIC, sonnet.provider_model_id, listing) == sonnet
    assert entry_for(ANTHROPIC, "claude-sim-long", listing).availability == "public_catalog"
    assert entry_for(ANTHROPIC, "nothing", listing) is None


def test_public_entries_stand_in_without_a_credential_or_when_its_listing_fails(load, simulator):
    load()
    simulator.next(api="models", status=500)
    for page in (search(OPENAI), failed := search(OPENAI, load("openai"))):
        assert ids(page) == ["gpt-sim", "gpt-sim-mini"]
        assert {entry.availability for entry in page.entries} == {"public_catalog"}
    assert failed.freshness.state == "stale"


def test_a_listing_is_only_for_its_account_and_key_version(load, new_owner):
    listing = load("openai", [{"id": "ft:private"}])
    assert ids(search(OPENAI, listing)) == ["ft:private"]
    assert ids(search(OPENAI, replace(listing, key_version=2))) == []
    assert ids(search(OPENAI, replace(listing, account_id=new_owner().account_id))) == []
    with pytest.raises(InvalidInput, match="is for OpenAI"):
        search(ANTHROPIC, listing)


def test_custom_has_no_catalog_and_opencode_no_prices(load):
    load()
    assert search(PROVIDERS["custom"]).freshness.to_json() == {"state": "unavailable", "fetchedAt": None, "sources": []}
    [coder] = search(PROVIDERS["opencode-go"], load("opencode-go")).entries
    assert not coder.pricing.is_known
    assert CachedPrices().retrieved_at(PROVIDERS["opencode-go"]) is None


def test_pages_follow_one_another_in_order_of_id(load):
    load(models=[{"id": name} for name in "cBab"])
    first = search(OPENROUTER, limit=2)
    second = search(OPENROUTER, limit=2, cursor=first.next_cursor)
    assert (ids(first), ids(second), second.next_cursor) == (["a", "B"], ["b", "c"], None)


def test_every_word_must_match_and_a_capability_must_be_reported(load):
    tools = {"supported_parameters": ["tools"]}
    load(models=[{"id": "x/big-2:free", **tools}, {"id": "x/bigger-2"}, {"id": "x/small", "name": "Zwölf 2"}])
    assert ids(search(OPENROUTER, query=" 2 BIG ")) == ["x/big-2:free", "x/bigger-2"]
    assert ids(search(OPENROUTER, query="2", capability="tools")) == ["x/big-2:free"]
    assert ids(search(OPENROUTER, query="ZWÖLF")) == ["x/small"]
    assert ids(search(OPENROUTER, query=":")) == ["x/big-2:free"]
    assert ids(search(OPENROUTER, query="big small")) == []


@pytest.mark.parametrize(
    "asked",
    [
        {"cursor": "é"},
        {"cursor": "Y2F0YWxvZzotMQ"},
        {"cursor": "Y2F0YWxvZzoxMDAwMDE"},
        {"cursor": "Y2F0YWxvZzox!"},
        {"limit": 0},
        {"limit": 101},
        {"capability": "audio"},
        {"query": "a" * 201},
    ],
)
def test_a_bad_parameter_is_refused(db, asked):
    with pytest.raises(InvalidRequest):
        search(OPENROUTER, **asked)


def test_search_follows_the_stored_copy_when_it_changes(load):
    load(models=[{"id": "old"}])
    assert ids(search(OPENROUTER)) == ["old"]
    load(models=[{"id": "new"}])
    assert ids(search(OPENROUTER)) == ["new"]


def test_reads_take_a_fixed_number_of_queries_and_no_request(load, simulator):
    load(models=[{"id": f"openai/m{n}", "pricing": {"prompt": f"{n}e-12", "completion": "0"}} for n in range(200)])
    with CaptureQueriesContext(connection) as queries:
        cached = CachedPrices()
        assert [cached.entry(OPENAI, f"m{n}").pricing.input for n in range(200)] == list(range(200))
        # The second reads the list itself, unless this process has it already.
        assert (for_prices := len(queries)) <= 2
        assert search(OPENAI, query="m19").total == 11
        assert len(queries) == for_prices + 1
    assert len(simulator.requests) == 1


def test_a_wrapped_call_is_priced_by_its_model_or_else_the_one_requested(load):
    load()
    cached = CachedPrices()
    sonnet = cached.list_price("anthropic", "claude-sonnet-4-6-20260217")
    assert cost(sonnet.rates, Tokens(input=86, cache_read=17_817, output=100)) == 7104
    assert cost(sonnet.rates, Tokens(cache_write=100, cache_write_1h=100)) == 375 + 600
    assert re.fullmatch(r"openrouter-\d{4}-\d\d-\d\d-[0-9a-f]{8}", sonnet.version)
    assert cached.list_price("gemini", "models/Gemini-Sim").source_model_id == "google/gemini-sim"
    assert cached.list_price("openai", "gpt-sim-mini", "gpt-sim").source_model_id == "openai/gpt-sim-mini"
    assert cached.list_price("openai", "unknown", "gpt-sim").source_model_id == "openai/gpt-sim"


def test_a_wrapped_call_with_no_usable_price_is_unpriced_and_never_free(load):
    assert CachedPrices().list_price("openai", "paid") is None
    listed = {"paid": "0.000001", "free": "0", "router": "-1"}
    load(models=[{"id": f"openai/{name}", "pricing": {"prompt": p, "completion": p}} for name, p in listed.items()])
    cached = CachedPrices()
    assert [bool(cached.list_price("openai", name)) for name in listed] == [True, False, False]
    assert cached.list_price("openai-compatible", "paid") is cached.list_price("anthropic", "paid") is None
