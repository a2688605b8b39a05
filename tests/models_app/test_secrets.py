"""Where a key may never show, and the keyring that it is kept under."""

import base64
import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from django.apps import apps
from django.conf import settings
from django.test import override_settings

from accounts.keyring import KeyringError, SealedModel, keyring_problem, keyring_reencrypt
from accounts.models import Member
from agentbill_site.environment import new_keyring
from models_app.models import Credential
from tests.models_app.conftest import beside_the_tests
from tests.models_app.helpers import CREDENTIALS, VERIFY, act, rotate
from tests.support.clients import API, PASSWORD, http_client
from tests.support.fixtures import signed_in
from tests.support.models import make_credential, make_profile
from tests.support.server import COMMAND

MARKER = "m4rk3r"


def test_a_marker_key_that_is_used_refused_edited_and_rotated_shows_nowhere(operator, simulator, working_server):
    seen = []
    operator.http.event_hooks["response"] = [lambda response: seen.append(f"{response.headers}{response.read()}")]
    credential = make_credential(operator, apiKey=f"{MARKER}-first")
    profile = make_profile(operator, credential, model="gpt-sim")
    assert operator.data("POST", VERIFY, {"profileId": profile["id"]})["outcome"] == "verified"
    simulator.next(status=500, body={"error": {"message": f"Cannot serve {MARKER}-first"}})
    operator.data("POST", VERIFY, {"profileId": profile["id"]})
    credential = rotate(operator, credential, f"{MARKER}-invalid")
    assert operator.data("POST", VERIFY, {"profileId": profile["id"]})["outcome"] == "failed"
    operator.data("GET", "/model-catalog", provider="openai", credentialId=credential["id"])
    operator.api("POST", CREDENTIALS, {"label": "", "provider": "openai", "apiKey": MARKER})
    operator.api("POST", CREDENTIALS, {"label": "x", "provider": "openai", "apiKey": [MARKER]})
    operator.http.post("/dashboard/models/credentials/new", data={"provider": "openai", "api_key": f"{MARKER} x"})
    act(operator, credential, "disable")
    Member.objects.filter(pk=operator.member.pk).update(is_staff=True)
    for path in ("/dashboard/models", "/dashboard/audit", f"/admin/models_app/credential/{credential['id']}/change/"):
        assert operator.http.get(path).status_code == 200

    assert {request.key for request in simulator.requests} >= {f"{MARKER}-first", f"{MARKER}-invalid"}
    rows = [str(row) for model in apps.get_models() for row in model._default_manager.values_list()]
    files = [path.read_bytes() for path in settings.HOME.glob("agentbill.sqlite3*")]
    assert not [text for text in [*seen, *rows, working_server.output()] if MARKER in text]
    assert not [content for content in files if MARKER.encode() in content]


def test_a_broker_message_carries_an_id_and_a_lost_one_is_sent_again(start_server, tmp_path, owner):
    server = start_server("--no-jobs", **beside_the_tests(tmp_path), AGENTBILL_CHECK_DEADLINE_SECONDS=12)
    operator = signed_in(server.url, owner)
    credential = make_credential(operator, apiKey=MARKER)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(operator.api, "POST", VERIFY, {"credentialId": credential["id"]})
        operator.http.get("/dashboard/models/catalog", params={"provider": "openai", "key": credential["id"]})
    messages = [json.loads(path.read_text()) for path in (tmp_path / "broker").glob("*.msg")]
    ids = sorted(json.loads(base64.b64decode(message["body"]))[0][0] for message in messages)
    public, check, *again, listing = ids
    assert (public, check[:4], set(again), listing) == ("", "chk_", {check}, credential["id"])
    assert MARKER not in str(messages)


def test_a_ciphertext_opens_only_in_its_own_row_account_and_version(operator, stranger):
    row = Credential.objects.get(pk=make_credential(operator, apiKey="sk-mine")["id"])
    assert (row.unseal(), len(row.nonce), len(row.ciphertext)) == ("sk-mine", 12, len("sk-mine") + 16)
    for name, value in [("id", "cred_other"), ("account_id", stranger.account.pk), ("key_version", 2)]:
        moved = Credential.objects.get(pk=row.pk)
        setattr(moved, name, value)
        with pytest.raises(KeyringError, match="cannot decrypt"):
            moved.unseal()


@pytest.mark.parametrize(
    "text",
    [
        MARKER,
        "[]",
        json.dumps({"activeVersion": 1, "keys": [{"version": 1, "key": base64.b64encode(b"short").decode()}]}),
        json.dumps(json.loads(new_keyring()) | {"activeVersion": 2}),
        json.dumps({"activeVersion": 1, "keys": json.loads(new_keyring())["keys"] * 2}),
    ],
    ids=["not JSON", "not an object", "short key", "no active key", "repeated version"],
)
def test_a_malformed_keyring_is_reported_with_its_format_and_without_its_content(text):
    with override_settings(SECRET_KEYRING_FILE="", SECRET_KEYRING=text):
        problem = keyring_problem()
    assert ("activeVersion" in problem, MARKER in problem) == (True, False)


def test_reencryption_never_undoes_a_rotation_made_meanwhile(operator, monkeypatch):
    first, second = sorted((make_credential(operator) for _ in range(2)), key=lambda one: one["id"])
    # Other tests' secrets share this database, and must stay under the key that they know.
    for model in apps.get_models():
        if issubclass(model, SealedModel):
            own = model.objects.filter(account=operator.account) if model is Credential else model.objects.none()
            monkeypatch.setattr(model._default_manager, "get_queryset", own.all)
    document = json.loads(Path(settings.SECRET_KEYRING_FILE).read_text())
    document["keys"].append(json.loads(new_keyring())["keys"][0] | {"version": 2})
    with override_settings(SECRET_KEYRING_FILE="", SECRET_KEYRING=json.dumps(document | {"activeVersion": 2})):
        steps = keyring_reencrypt()
        assert next(steps)[0].pk == first["id"]
        rotate(operator, second, "sk-newer")
        assert list(steps) == []
        assert Credential.objects.get(pk=second["id"]).unseal() == "sk-newer"
    Credential.objects.filter(pk=first["id"]).delete()


def test_reencryption_is_interrupted_and_resumed_and_a_wrong_keyring_says_how_to_recover(start_server, new_install):
    login = {"email": "owner@example.com", "password": PASSWORD}
    server = start_server("--no-jobs", **new_install, **{f"AGENTBILL_ADMIN_{k.upper()}": v for k, v in login.items()})
    script = http_client(server.url, headers={"Origin": server.url})
    script.headers["x-csrf-token"] = script.post(f"{API}/session", json=login).json()["csrfToken"]
    for n in range(3):
        script.post(API + CREDENTIALS, json={"label": f"Key {n}", "provider": "openai", "apiKey": f"sk-{n}"})

    def states():
        return [one["syncStatus"] for one in script.get(API + CREDENTIALS).json()["data"]["credentials"]]

    keyring = new_install["AGENTBILL_HOME"] / "keyring.json"
    # With nobody reading, the command dies as it reports its first row.
    buffered = server.env | {"PYTHONUNBUFFERED": ""}
    reader, writer = os.pipe()
    os.close(reader)
    assert subprocess.run([COMMAND, "rotate_keyring", "--new-key"], env=buffered, stdout=writer).returncode
    os.close(writer)
    assert states() == ["SYNCED"] * 3
    resumed = server.command("rotate_keyring")
    assert resumed.stdout.count("Re-encrypted") == 2
    assert (resumed.returncode, keyring.stat().st_mode & 0o777) == (0, 0o600)

    document = json.loads(keyring.read_text())
    keyring.write_text(json.dumps(document | {"keys": document["keys"][1:]}))
    assert states() == ["SYNCED"] * 3

    server.stop()
    keyring.write_text(new_keyring())
    server.start()
    assert states() == ["FAILED"] * 3
    page, refused = script.get("/dashboard/models").text, server.command("rotate_keyring")
    assert "cannot decrypt 3 stored secrets with this keyring. Restore the keyring" in page
    assert (refused.returncode, "Restore the keyring" in refused.stderr) == (1, True)
    keyring.write_text(json.dumps(document))
    assert states() == ["SYNCED"] * 3
