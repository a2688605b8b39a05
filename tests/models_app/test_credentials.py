import re

import pytest

from accounts.models import Account
from models_app.models import Credential
from models_app.routes import account_routes
from tests.models_app.helpers import CREDENTIALS, PROFILES, act, audited, generation, listed, refusal, rotate
from tests.support.models import edit_profile, make_credential, make_profile


def stored_key(credential):
    return Credential.objects.get(pk=credential["id"]).unseal()


def test_the_registry_lists_seven_providers_in_order(operator):
    ids = [provider["id"] for provider in operator.data("GET", "/model-providers")["providers"]]
    assert ids == ["openai", "anthropic", "openrouter", "google", "deepseek", "opencode-go", "custom"]


def test_a_credential_is_write_only_and_listed_newest_first(operator):
    first = make_credential(operator, label="  Work  ", apiKey="sk-first", secretReference="unused")
    second = make_credential(operator, "anthropic", authMode="x-api-key")
    assert re.fullmatch(r"cred_[0-9a-f]{32}", first["id"])
    assert first | {"id": "", "createdAt": 0, "updatedAt": 0} == {
        "id": "",
        "principalId": str(operator.account.pk),
        "label": "Work",
        "provider": "openai",
        "authMode": "bearer",
        "activeVersion": 1,
        "generation": 1,
        "status": "ACTIVE",
        "syncStatus": "SYNCED",
        "createdAt": 0,
        "updatedAt": 0,
    }
    assert operator.data("GET", CREDENTIALS)["credentials"] == [second, first]


@pytest.mark.parametrize("pasted", [" sk-abc ", "sk-abc\n", "\tsk-abc\r\n", "\ufeffsk-abc\u200b", "\xa0sk-abc"])
def test_a_key_pasted_with_space_around_it_is_the_same_key(operator, pasted):
    assert stored_key(make_credential(operator, apiKey=pasted)) == "sk-abc"


@pytest.mark.parametrize("pasted", ["  \n", "Bearer sk-abc", "sk-abc\nx-other: 1", "sk-abc…", "sk-abc" * 700])
def test_what_cannot_be_one_key_is_refused_without_being_quoted(operator, pasted):
    response = operator.api("POST", CREDENTIALS, {"label": "x", "provider": "openai", "apiKey": pasted})
    assert response.status_code == 400
    assert "sk-abc" not in response.text


def test_an_auth_header_that_the_provider_does_not_accept_is_refused_naming_the_supported_ones(operator):
    body = {"label": "x", "provider": "google", "authMode": "x-api-key", "apiKey": "k"}
    response = operator.api("POST", CREDENTIALS, body)
    assert refusal(response) == (400, "invalid_input")
    assert "Supported: bearer." in response.json()["message"]


def test_rotating_replaces_the_key_for_the_next_call_only(operator):
    credential = make_credential(operator, apiKey="sk-old")
    profile = make_profile(operator, credential)
    in_flight = account_routes(operator.account.pk)[profile["id"]]
    rotated = rotate(operator, credential, "sk-new")
    assert (rotated["activeVersion"], rotated["generation"]) == (2, 2)
    assert in_flight.auth_headers == {"authorization": "Bearer sk-old"}
    assert account_routes(operator.account.pk)[profile["id"]].auth_headers == {"authorization": "Bearer sk-new"}


def test_a_stale_generation_changes_nothing(operator):
    credential = make_credential(operator)
    rotate(operator, credential, "sk-second")
    path, stale = f"{CREDENTIALS}/{credential['id']}", generation(credential)
    for method, suffix, body in [
        ("PUT", "/rotate", {"apiKey": "sk-third"}),
        ("PATCH", "", {"label": "x"}),
        ("POST", "/disable", {}),
        ("POST", "/revoke", {}),
        ("DELETE", "", {}),
    ]:
        assert refusal(operator.api(method, path + suffix, stale | body)) == (409, "conflict")
    assert stored_key(credential) == "sk-second"


def test_revoking_erases_the_key_and_is_final(operator):
    revoked = act(operator, make_credential(operator), "revoke")
    assert (revoked["status"], revoked["syncStatus"]) == ("REVOKED", "SYNCED")
    assert bytes(Credential.objects.get(pk=revoked["id"]).ciphertext) == b""
    path = f"{CREDENTIALS}/{revoked['id']}"
    assert operator.api("POST", f"{path}/activate", generation(revoked)).status_code == 409
    assert operator.api("PUT", f"{path}/rotate", {"apiKey": "k", **generation(revoked)}).status_code == 409


def test_a_credential_can_be_deleted_once_no_profile_uses_it(operator):
    old, new = make_credential(operator), make_credential(operator)
    profile = make_profile(operator, old)
    response = operator.api("DELETE", f"{CREDENTIALS}/{old['id']}", generation(old))
    assert refusal(response) == (409, "conflict")
    assert profile["id"] in response.json()["message"]

    edit_profile(operator, profile, credentialId=new["id"])
    assert operator.data("DELETE", f"{CREDENTIALS}/{old['id']}", generation(old)) == {"deleted": True}
    history = operator.data("GET", f"{PROFILES}/{profile['id']}/revisions")["revisions"]
    assert [revision["credentialId"] for revision in history] == [new["id"], old["id"]]


def test_every_change_is_audited_and_tells_the_servers(operator):
    before = Account.objects.get(pk=operator.account.pk).generation
    credential = rotate(operator, make_credential(operator), "sk-next")
    path = f"{CREDENTIALS}/{credential['id']}"
    credential = operator.data("PATCH", path, {"label": "Renamed", **generation(credential)})
    for action, status in [("disable", "DISABLED"), ("activate", "ACTIVE"), ("revoke", "REVOKED")]:
        credential = act(operator, credential, action)
        assert (listed(operator, credential)["status"], credential["label"]) == (status, "Renamed")
    operator.data("DELETE", path, generation(credential))
    verbs = [event.action.partition(".")[2] for event in audited(operator, "model_credential")]
    assert verbs == ["created", "rotated", "renamed", "disabled", "activated", "revoked", "deleted"]
    assert Account.objects.get(pk=operator.account.pk).generation == before + len(verbs)


def test_another_accounts_records_read_as_not_found(operator, stranger):
    credential = make_credential(operator)
    profile = make_profile(operator, credential)
    key, one, first = f"{CREDENTIALS}/{credential['id']}", f"{PROFILES}/{profile['id']}", {"expectedGeneration": 1}
    for method, path, body in [
        ("PUT", f"{key}/rotate", {"apiKey": "k", **first}),
        ("POST", f"{key}/revoke", first),
        ("DELETE", key, first),
        ("PATCH", one, first),
        ("POST", f"{one}/disable", first),
        ("DELETE", one, first),
        ("GET", f"{one}/revisions", None),
        ("POST", "/model-connection/verify", {"profileId": profile["id"]}),
        ("POST", "/model-connection/verify", {"credentialId": credential["id"]}),
    ]:
        assert refusal(stranger.api(method, path, body)) == (404, "not_found"), path
    assert stranger.data("GET", CREDENTIALS) == {"credentials": []}
    assert stranger.data("GET", PROFILES) == {"profiles": []}
