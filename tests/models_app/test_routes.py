"""What the gateway is handed, for saved and for static profiles."""

import json

import pytest
from django.core import checks
from django.db import connection
from django.test import override_settings
from django.test.utils import CaptureQueriesContext

from accounts.errors import Conflict
from agentbill_site.environment import new_keyring
from models_app.profiles import require_free_id
from models_app.routes import account_routes, revision_route
from models_app.selectors import profile_names
from tests.models_app.helpers import CREDENTIALS, PROFILES, act, generation, rotate
from tests.support.models import READ_ONLY, edit_profile, limits, make_credential, make_profile, pricing

STATIC = {
    "profileId": "house",
    "displayName": "House model",
    "model": "house-1",
    "apiMode": "chat-completions",
    "upstreamUrl": "https://llm.example.com/v1/chat/completions",
    "credentialFile": "house.key",
    "pricing": pricing(2, 8),
    "limits": limits(),
    "maxProxyOperations": READ_ONLY,
}


def test_a_route_holds_all_that_a_call_needs_and_never_prints_its_key(operator, simulator):
    credential = make_credential(operator, "anthropic", authMode="x-api-key", apiKey="sk-ant-marker")
    prices = pricing(3, 15, 0.3, 6, cacheWrite5mMicrosPerMillionTokens=3_750_000)
    options = {"allowShell": True, "contextWindow": 9000, "hostedToolAllowanceMicros": 50}
    profile = make_profile(operator, credential, apiMode="messages", pricing=prices, **options)
    route = account_routes(operator.account.pk)[profile["id"]]
    assert route.usable
    assert route.upstream_url == simulator.url("anthropic", "messages")
    assert route.auth_headers == {"x-api-key": "sk-ant-marker"}
    assert (route.rates.level(0).cache_write, route.rates.level(0).cache_write_1h) == (3_750_000, 6_000_000)
    assert (route.allow_shell, route.context_window, route.hosted_tool_allowance_micros) == (True, 9000, 50)
    assert (route.operations, route.max_cost_micros) == (set(READ_ONLY), 5_000_000)
    assert "marker" not in repr(route)


def test_an_old_revision_keeps_its_terms_and_takes_the_current_key(operator, stranger):
    credential = make_credential(operator)
    profile = make_profile(operator, credential)
    pinned = profile["activeRevisionId"]
    profile = edit_profile(operator, profile, model="newer", pricing=pricing(9, 20))
    rotate(operator, credential, "sk-current")
    route = revision_route(operator.account.pk, pinned)
    assert (route.model, route.rates.level(0).input, route.key) == ("test-model", 3_000_000, "sk-current")
    assert revision_route(stranger.account.pk, pinned) is None

    profile = edit_profile(operator, profile, credentialId=make_credential(operator)["id"])
    operator.data("DELETE", f"{CREDENTIALS}/{credential['id']}", {"expectedGeneration": 2})
    assert revision_route(operator.account.pk, pinned).unusable.reason == "credential_deleted"
    operator.data("DELETE", f"{PROFILES}/{profile['id']}", generation(profile))
    assert revision_route(operator.account.pk, pinned) is None


def test_an_unusable_route_says_why_and_holds_no_key(operator):
    act(operator, make_profile(operator, profileId="profile_disabled"), "disable")
    for reason, action in [("credential_disabled", "disable"), ("credential_revoked", "revoke")]:
        credential = make_credential(operator)
        make_profile(operator, credential, profileId=reason)
        act(operator, credential, action)
    make_profile(operator, profileId="cannot_decrypt")
    wrong = override_settings(SECRET_KEYRING_FILE="", SECRET_KEYRING=new_keyring())
    with wrong, CaptureQueriesContext(connection) as queries:
        routes = account_routes(operator.account.pk)
    assert (len(routes), len(queries)) == (4, 1)
    assert [(route.unusable.reason, route.key) for route in routes.values()] == [(name, "") for name in routes]


@pytest.fixture
def static_file(tmp_path):
    def write(*profiles):
        (tmp_path / "house.key").write_text("sk-house\n")
        (tmp_path / "profiles.json").write_text(json.dumps({"profiles": profiles}))
        return override_settings(PROFILES_FILE=str(tmp_path / "profiles.json"))

    return write


def test_a_static_profile_routes_with_its_unknown_cache_prices_at_the_input_price(operator, static_file):
    account_id = operator.account.pk
    saved = make_profile(operator, displayName="Mine")
    keyless = STATIC | {"profileId": "keyless", "credentialFile": "absent.key"}
    with static_file(STATIC, keyless, STATIC | {"profileId": "theirs", "accountIds": [account_id + 1]}):
        routes = account_routes(account_id)
        route = routes["house"]
        assert set(routes) == {"house", "keyless", saved["id"]}
        assert (route.provider, route.key, route.usable, routes["keyless"].usable) == (None, "sk-house", True, False)
        assert route.rates.level(0).cache_read == route.rates.level(0).cache_write_1h == 2_000_000
        assert revision_route(account_id, route.revision_id) == route
        assert profile_names(account_id) == {saved["id"]: "Mine"}
        with pytest.raises(Conflict, match="static profile"):
            require_free_id(account_id, "house")


@pytest.mark.parametrize(
    ("profiles", "said"),
    [
        ([STATIC, STATIC], "house: The ID is used twice"),
        ([STATIC | {"limit": 5}], "profiles.0.limit"),
        ([STATIC | {"upstreamUrl": "https://localhost/v1"}], "not a public host"),
    ],
)
def test_a_bad_profiles_file_stops_the_server_from_starting(static_file, profiles, said):
    with static_file(*profiles):
        assert said in next(error.msg for error in checks.run_checks() if error.id == "models_app.E001")
