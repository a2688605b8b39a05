from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import IntegrityError

from models_app.models import Credential, Revision
from tests.models_app.helpers import PROFILES, act, audited, generation, listed, refusal
from tests.support.models import READ_ONLY, edit_profile, limits, make_credential, make_profile, pricing, profile_input

URL = "https://llm.example.com/v1/chat/completions"
OVERRIDE = {"source": "user", "sourceModelId": None, "retrievedAt": None, "confidence": "unknown", "isOverride": True}
TIERED = pricing(3, 15, 0.3, 3.75, tiers=[pricing(6, 22.5, 0.6, 7.5, minPromptTokens=200_000)])


def refused_create(operator, credential, **fields):
    response = operator.api("POST", PROFILES, profile_input(credential, **fields))
    assert response.status_code == 400, response.text
    return response.json()["message"]


def refused_edit(operator, profile, **fields):
    response = operator.api("PATCH", f"{PROFILES}/{profile['id']}", generation(profile) | fields)
    assert refusal(response) == (400, "invalid_input")
    return response.json()["message"]


def test_a_new_profile_pins_everything_and_records_unknown_cache_prices_as_unknown(operator):
    profile = make_profile(operator, profileId="coding-fast", displayName=" Fast ", apiMode="responses")
    revision = profile["activeRevision"]
    assert (profile["id"], profile["displayName"], profile["status"]) == ("coding-fast", "Fast", "ACTIVE")
    assert profile["activeRevisionId"] == profile["desiredRevisionId"] == revision["id"]
    assert (revision["downstreamPath"], revision["upstreamUrl"]) == (
        "/v1/responses",
        "https://api.openai.com/v1/responses",
    )
    unknown = {"cacheReadMicrosPerMillionTokens": None, "cacheWriteMicrosPerMillionTokens": None, "tiers": []}
    assert revision["pricing"] == pricing() | unknown
    assert revision["priceProvenance"] == OVERRIDE
    assert (revision["limits"], revision["maxProxyOperations"]) == (limits(), READ_ONLY)
    assert (revision["allowShell"], revision["hostedToolAllowanceMicros"]) == (False, None)
    assert "lastVerification" not in profile


def test_ids_are_unique_within_an_account_even_when_creates_race(operator, stranger):
    body = profile_input(make_credential(operator), profileId="same")
    with ThreadPoolExecutor(6) as pool:
        statuses = sorted(pool.map(lambda _: operator.api("POST", PROFILES, body).status_code, range(6)))
    assert statuses == [200] + [409] * 5
    assert make_profile(stranger, profileId="same")["id"] == "same"


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"apiMode": "responses"}, "Supported: chat-completions."),
        ({"customUpstreamUrl": URL}, "Only a Custom credential"),
        ({"profileId": "has space"}, "profileId"),
        ({"profileId": ".."}, "reserved"),
        ({"maxProxyOperations": []}, "maxProxyOperations"),
        ({"maxProxyOperations": ["shell_exec"]}, "files_list"),
        ({"limits": limits(cost_micros=0)}, "maxCostMicros"),
        ({"limits": limits(input_tokens=10**30)}, "maxInputTokens"),
        ({"pricing": pricing(output=None)}, "outputMicrosPerMillionTokens"),
        ({"pricing": pricing(-1)}, "inputMicrosPerMillionTokens"),
        ({"priceProvenance": {"confidence": "exact"}}, "priceProvenance"),
        ({"pricing": pricing(tiers=[pricing(minPromptTokens=n) for n in range(1, 6)])}, "at most 4 tiers"),
        ({"pricing": pricing(tiers=[pricing(minPromptTokens=10_000_001)])}, "10,000,000"),
        ({"pricing": pricing(tiers=[pricing(minPromptTokens=9), pricing(minPromptTokens=9)])}, "more prompt tokens"),
        ({"pricing": pricing(tiers=[pricing(6, 20, 0.6, minPromptTokens=9)])}, "cache read"),
        ({"pricing": pricing(3, 15, 1, 7, tiers=[pricing(6, 20, 2, minPromptTokens=9)])}, "cache write"),
    ],
)
def test_a_save_that_breaks_a_rule_names_the_cause(operator, fields, said):
    assert said in refused_create(operator, make_credential(operator, "google"), **fields)


def test_only_an_active_key_with_an_accepted_header_can_back_a_profile(operator, stranger):
    assert "disabled" in refused_create(operator, act(operator, make_credential(operator), "disable"))
    outdated = make_credential(operator, "google")
    Credential.objects.filter(pk=outdated["id"]).update(auth_mode="x-api-key")
    assert "Add a new credential" in refused_create(operator, outdated)
    assert operator.api("POST", PROFILES, profile_input(make_credential(stranger))).status_code == 404


def test_a_custom_upstream_is_judged_at_save(operator):
    custom = make_credential(operator, "custom")
    assert "needs a custom upstream URL" in refused_create(operator, custom)
    assert "not a public host" in refused_create(operator, custom, customUpstreamUrl="https://localhost/v1/chat")
    assert "1,024 characters" in refused_create(operator, custom, customUpstreamUrl=URL + "é" * 900)
    assert "query string" in refused_create(operator, custom, customUpstreamUrl=f"{URL}?api-version=1")


def test_an_edit_keeps_the_custom_url_unless_the_mode_or_the_key_changes(operator):
    profile = make_profile(operator, make_credential(operator, "custom"), customUpstreamUrl=URL)
    profile = edit_profile(operator, profile, model="other")
    assert profile["activeRevision"]["upstreamUrl"] == URL
    assert "again" in refused_edit(operator, profile, apiMode="responses")
    assert "again" in refused_edit(operator, profile, credentialId=make_credential(operator, "custom")["id"])
    moved = edit_profile(operator, profile, credentialId=make_credential(operator)["id"])
    assert moved["activeRevision"]["upstreamUrl"] == "https://api.openai.com/v1/chat/completions"


@pytest.mark.parametrize("sent", [{}, {"pricing": pricing(3, 15)}])
def test_an_edit_without_new_prices_copies_all_of_them_and_keeps_the_limits(operator, sent):
    before = make_profile(operator, pricing=TIERED, limits=limits(7), allowShell=True, hostedToolAllowanceMicros=9)
    after = edit_profile(operator, before, displayName="Renamed", **sent)
    assert after["activeRevisionId"] != before["activeRevisionId"]
    assert after["activeRevision"]["pricing"] == TIERED
    assert after["activeRevision"]["digest"] == before["activeRevision"]["digest"]


@pytest.mark.parametrize("sent", [pricing(4, 15), pricing(3, 15, tiers=[])])
def test_any_other_pricing_replaces_every_price(operator, sent):
    saved = edit_profile(operator, make_profile(operator, pricing=TIERED), pricing=sent)["activeRevision"]["pricing"]
    assert (saved["cacheReadMicrosPerMillionTokens"], saved["tiers"]) == (None, [])


def test_switching_to_a_provider_on_which_the_copied_tiers_would_fall_is_refused(operator):
    tiers = [pricing(4, 20, None, 4, minPromptTokens=1000)]
    profile = make_profile(operator, make_credential(operator, "google"), pricing=pricing(3, 15, tiers=tiers))
    assert "cache write" in refused_edit(operator, profile, credentialId=make_credential(operator, "openrouter")["id"])


def test_typed_model_limits_belong_to_their_model_and_null_clears_an_option(operator):
    profile = make_profile(operator, contextWindow=8000, modelMaxOutputTokens=500, hostedToolAllowanceMicros=9)
    profile = edit_profile(operator, profile, hostedToolAllowanceMicros=None)
    revision = profile["activeRevision"]
    assert (revision["contextWindow"], revision["modelMaxOutputTokens"]) == (8000, 500)
    assert revision["hostedToolAllowanceMicros"] is None
    assert edit_profile(operator, profile, model="another")["activeRevision"]["contextWindow"] is None


def test_revisions_never_change_and_the_history_shows_their_differences(operator):
    first = make_profile(operator)
    edit_profile(operator, first, pricing=pricing(4, 15), allowShell=True)
    newest, oldest = operator.data("GET", f"{PROFILES}/{first['id']}/revisions")["revisions"]
    assert oldest == first["activeRevision"] | {"number": 1, "createdBy": operator.member.email, "differences": []}
    assert newest["differences"] == [
        {"label": "Input price", "before": "$3.00", "after": "$4.00"},
        {"label": "shell", "before": "Not allowed", "after": "Allowed"},
    ]
    with pytest.raises(IntegrityError):
        Revision.objects.get(pk=oldest["id"]).save()


def test_a_profile_is_disabled_activated_and_deleted_at_its_current_generation(operator):
    opened = make_profile(operator)
    disabled = act(operator, opened, "disable")
    path = f"{PROFILES}/{opened['id']}"
    for method, suffix in [("PATCH", ""), ("POST", "/activate"), ("DELETE", "")]:
        assert refusal(operator.api(method, path + suffix, generation(opened))) == (409, "conflict")
    edited = edit_profile(operator, disabled, displayName="Still off")
    assert listed(operator, edited)["status"] == "DISABLED"
    active = act(operator, edited, "activate")
    assert operator.data("DELETE", path, generation(active)) == {"deleted": True}
    verbs = [event.action.partition(".")[2] for event in audited(operator, "model_profile")]
    assert verbs == ["created", "disabled", "updated", "activated", "deleted"]
    assert make_profile(operator, profileId=opened["id"])["generation"] == 1


def validate(operator, profile, **fields):
    body = {"action": "update", "profileId": profile["id"], **generation(profile), **fields}
    return operator.data("POST", f"{PROFILES}/validate", body)


def test_validating_reports_issues_and_saves_nothing(operator):
    credential = make_credential(operator)
    body = {"action": "create", **profile_input(credential, profileId="one")}
    found = operator.data("POST", f"{PROFILES}/validate", body)
    assert (found["valid"], found["statusAfterSaveOverMcp"], found["revision"]["provider"]) == (
        True,
        "DISABLED",
        "openai",
    )
    assert operator.data("GET", PROFILES) == {"profiles": []}

    profile = make_profile(operator, credential, profileId="one")
    found = operator.data("POST", f"{PROFILES}/validate", body | {"apiMode": "messages"})
    assert [issue["code"] for issue in found["issues"]] == ["CONFLICT", "INVALID_INPUT"]
    assert (found["valid"], found["revision"]) == (False, None)
    assert validate(operator, profile | {"id": "absent"})["issues"][0]["code"] == "NOT_FOUND"
    assert validate(operator, profile | {"generation": 9})["currentGeneration"] == 1


def test_validating_names_what_would_need_the_owner(operator):
    custom = make_credential(operator, "custom")
    profile = make_profile(operator, custom, customUpstreamUrl=URL, contextWindow=1000)
    other_key = {"credentialId": make_credential(operator)["id"], "pricing": pricing(3, 15, 3, 6)}
    for fields, expected in [
        ({"displayName": "x", "limits": limits(1), "pricing": pricing(4, 16)}, []),
        ({"limits": limits(input_tokens=10**9)}, ["limits_raised"]),
        ({"pricing": pricing(3, 15, cache_read=1)}, ["price_lowered"]),
        ({"model": "dearer"}, ["price_unverified_for_new_route"]),
        ({"maxProxyOperations": ["files_write"]}, ["proxy_operations_widened"]),
        ({"allowShell": True}, ["proxy_operations_widened"]),
        ({"customUpstreamUrl": f"{URL}2"}, ["custom_upstream_unbound"]),
        (other_key, ["price_unverified_for_new_route", "credential_changed"]),
        ({"hostedToolAllowanceMicros": 1}, ["hosted_tools_changed"]),
        ({"contextWindow": 10}, ["context_window_lowered"]),
    ]:
        found = validate(operator, profile, **fields)
        assert (found["escalations"], found["ownerApprovalRequiredOverMcp"]) == (expected, bool(expected))
