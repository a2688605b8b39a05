"""Where a saved price came from, and how it compares with the catalog later."""

import json
from decimal import Decimal

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from catalog.providers import OPENROUTER
from catalog.selectors import CachedPrices
from models_app.inputs import NewProfile
from models_app.profiles import profile_create
from tests.models_app.helpers import PROFILES, catalog_priced, listed, per_token, public_model, refusal
from tests.support.models import edit_profile, make_credential, make_profile, pricing, profile_input
from tests.support.needs import recorded

TIER = {"min_prompt_tokens": 200_000, **per_token(4, 20, input_cache_read=0.4)}


def provenance(profile):
    found = profile["activeRevision"]["priceProvenance"]
    assert (found["retrievedAt"] is None) == (found["sourceModelId"] is None)
    return found["source"], found["sourceModelId"], found["confidence"], found["isOverride"]


@pytest.fixture
def at_catalog_price(operator, publish):
    publish([public_model(input_cache_read=0.2)])
    credential = make_credential(operator, "openrouter")
    return make_profile(operator, credential, **catalog_priced(operator, credential, "openai/gpt-sim"))


def test_the_server_assigns_provenance(operator, publish):
    publish()
    router, vendor = make_credential(operator, "openrouter"), make_credential(operator, "anthropic")
    exact = make_profile(operator, router, **catalog_priced(operator, router, "anthropic/claude-sim-long"))
    assert provenance(exact) == ("openrouter", "anthropic/claude-sim-long", "exact", False)
    assert (exact["activeRevision"]["contextWindow"], exact["activeRevision"]["modelMaxOutputTokens"]) == (
        10**6,
        128_000,
    )

    fields, source = catalog_priced(operator, vendor, "claude-sonnet-4-6"), "anthropic/claude-sonnet-4.6"
    for change, expected in [
        ({}, ("openrouter", source, "estimate", False)),
        ({"model": "claude-sonnet-4-6-20260101"}, ("openrouter", source, "estimate", False)),
        ({"pricing": pricing(3, 15, 0.3, 6)}, ("openrouter", source, "estimate", False)),
        ({"pricing": pricing(3, 15, 0.3)}, ("user", source, "unknown", True)),
        ({"catalogPriceRef": None}, ("user", None, "unknown", True)),
        ({"catalogPriceRef": {"sourceModelId": "anthropic/claude-sim-long"}}, ("user", None, "unknown", True)),
        ({"model": "unlisted"}, ("user", None, "unknown", True)),
    ]:
        assert provenance(make_profile(operator, vendor, **fields | change)) == expected, change


def test_the_catalogs_context_window_wins_over_a_typed_one(operator, publish):
    publish()
    assert make_profile(operator, model="gpt-sim", contextWindow=10)["activeRevision"]["contextWindow"] == 400_000


@pytest.mark.parametrize("moved", ["model", "key"])
def test_copied_prices_keep_their_provenance_until_the_model_or_key_changes(operator, at_catalog_price, moved):
    renamed = edit_profile(operator, at_catalog_price, displayName="Renamed", pricing=pricing(2, 10))
    assert renamed["activeRevision"]["priceProvenance"] == at_catalog_price["activeRevision"]["priceProvenance"]
    change = {"model": "other"} if moved == "model" else {"credentialId": make_credential(operator, "openrouter")["id"]}
    after = edit_profile(operator, renamed, **change)
    assert after["activeRevision"]["pricing"] == at_catalog_price["activeRevision"]["pricing"]
    assert provenance(after) == ("user", None, "unknown", True)


@pytest.mark.parametrize(
    ("now", "changes"),
    [
        ({"prompt": 2.199999, "input_cache_read": 0.2, "input_cache_write": 9}, []),
        ({"prompt": 2.2, "input_cache_read": 0.2}, [("input", None, 2_000_000, 2_200_000, 10.0)]),
        ({"completion": 9, "input_cache_read": 0.2}, [("output", None, 10_000_000, 9_000_000, -10.0)]),
        ({}, [("cacheRead", None, 200_000, None, None)]),
        ({"input_cache_read": 0.2, "overrides": [TIER]}, [("tier", 200_000, None, 4_000_000, None)]),
    ],
)
def test_the_review_follows_the_catalog_and_the_pinned_price_never_does(
    operator, simulator, publish, at_catalog_price, now, changes
):
    publish([public_model(**now)])
    asked = len(simulator.requests)
    profile = listed(operator, at_catalog_price)
    review = profile["pricingReview"]
    assert [tuple(change.values()) for change in review["changes"]] == changes
    assert review["state"] == ("repriced" if changes else "current")
    assert (profile["activeRevision"], len(simulator.requests)) == (at_catalog_price["activeRevision"], asked)

    fields = catalog_priced(operator, {"provider": "openrouter"}, "openai/gpt-sim")
    fields["pricing"].setdefault("tiers", [])
    assert listed(operator, edit_profile(operator, profile, **fields))["pricingReview"]["state"] == "current"


def test_the_list_words_each_state_of_the_review(operator, publish, at_catalog_price):
    def page():
        return operator.http.get("/dashboard/models").text

    make_profile(operator, make_credential(operator, "custom"), customUpstreamUrl="https://llm.example.com/v1/chat")
    assert "Source: OpenRouter, confidence: exact, retrieved" in page()
    assert "cache write Unknown (charged conservatively)" in page()
    assert "No catalog price to compare with" not in page()
    assert "Compared with the catalog from" not in page()

    publish([public_model(input_cache_read=0.2, overrides=[TIER])])
    assert "Catalog price changed since saved" in page()
    assert "Compared with the catalog from" in page()

    publish([public_model(input_cache_read=0.2, overrides=[{"region": "eu", **per_token(9, 9)}])])
    review = listed(operator, at_catalog_price)["pricingReview"]
    assert (review["state"], review["catalogHasConditionalPricing"]) == ("current", True)
    assert "The catalog also prices this model by conditions a saved price cannot express" in page()

    publish([public_model("openai/another")])
    assert listed(operator, at_catalog_price)["pricingReview"]["state"] == "unknown"
    assert page().count("No catalog price to compare with") == 1

    free = make_profile(operator, model="another", pricing=pricing(0, 10))
    review = listed(operator, free)["pricingReview"]
    assert (review["state"], review["isOverride"], review["changes"][0]["percent"]) == ("repriced", True, None)
    assert "Differs from catalog" in page()


def test_repricing_all_saves_what_the_preview_showed_or_nothing(operator, publish, at_catalog_price):
    own = make_profile(operator, model="gpt-sim", pricing=pricing(1, 5))

    def preview():
        rows = operator.data("GET", "/model-repricing")["profiles"]
        return [{name: row[name] for name in ("profileId", "expectedGeneration", "priceDigest")} for row in rows]

    publish([public_model(prompt=3)])
    outdated = preview()
    publish([public_model(prompt=4)])
    assert refusal(operator.api("POST", "/model-repricing", {"profiles": outdated})) == (409, "conflict")
    outdated = preview()
    edit_profile(operator, at_catalog_price, displayName="Edited meanwhile")
    assert refusal(operator.api("POST", "/model-repricing", {"profiles": outdated})) == (409, "conflict")
    assert listed(operator, own)["generation"] == 1

    saved = operator.data("POST", "/model-repricing", {"profiles": preview()})["profiles"]
    assert [profile["activeRevision"]["pricing"]["inputMicrosPerMillionTokens"] for profile in saved] == [4_000_000] * 2
    assert ([provenance(profile)[3] for profile in saved], preview()) == ([False, False], [])


def test_profiles_saved_from_the_earlier_real_list_read_repriced_where_the_price_moved(operator, publish):
    paths = recorded("openrouter-models-earlier.json"), recorded("openrouter-models.json")
    earlier, later = ({one["id"]: one["pricing"] for one in json.loads(path.read_bytes())["data"]} for path in paths)
    publish(paths[0])
    credential, cached = make_credential(operator, "openrouter"), CachedPrices()
    for model in earlier:
        if (entry := cached.entry(OPENROUTER, model)).pricing.is_known:
            fields = {"model": model, "pricing": entry.pricing.to_json(), "catalogPriceRef": {"sourceModelId": model}}
            new = NewProfile(**profile_input(credential, **fields))
            assert not profile_create(account_id=operator.account.pk, actor="test", fields=new).revision.is_override

    def states():
        profiles = operator.data("GET", PROFILES)["profiles"]
        return {profile["activeRevision"]["model"]: profile["pricingReview"]["state"] for profile in profiles}

    assert set(states().values()) == {"current"}
    publish(paths[1])
    found, moved = states(), 0
    for model, state in found.items():
        if model not in later:
            assert state == "unknown"
        elif later[model] == earlier[model]:
            assert state == "current", model
        elif "overrides" not in later[model]:
            pairs = [(Decimal(earlier[model][key]), Decimal(later[model][key])) for key in ("prompt", "completion")]
            if any(old != new and abs(new - old) * 10 >= old for old, new in pairs):
                assert state == "repriced", model
                moved += 1
    assert (len(found) > 300, moved > 20) == (True, True)


@pytest.mark.parametrize("path", ["/dashboard/models", f"/dashboard/api/v1{PROFILES}"])
def test_listing_takes_as_many_queries_for_many_profiles_as_for_one(operator, at_catalog_price, path):
    client = Client(SERVER_NAME="localhost")
    client.force_login(operator.member)

    def queries():
        client.get(path)
        with CaptureQueriesContext(connection) as captured:
            assert client.get(path).status_code == 200
        return len(captured)

    few = queries()
    for _ in range(5):
        make_profile(operator, model="gpt-sim")
    assert queries() == few
