"""The lists' own dialogs, and the support admin."""

from accounts.models import Member
from tests.models_app.helpers import CREDENTIALS, PROFILES, audited, listed
from tests.support.models import make_credential, make_profile

PAGE = "/dashboard/models"


def confirm(operator, kind, record, action, **form):
    url = f"{PAGE}/{kind}/{record['id']}/{action}?generation={record['generation']}"
    return operator.http.post(url, data=form, headers={"HX-Request": "true"})


def test_a_credential_and_a_profile_go_through_their_whole_lives_on_the_page(operator):
    credential = make_credential(operator)
    profile = make_profile(operator, credential)
    assert "is used by" in confirm(operator, "credentials", credential, "delete").text
    for action, status in [("disable", "DISABLED"), ("activate", "ACTIVE")]:
        confirm(operator, "profiles", listed(operator, profile), action)
        confirm(operator, "credentials", listed(operator, credential), action)
        assert listed(operator, profile)["status"] == listed(operator, credential)["status"] == status
    assert "has changed since you opened it" in confirm(operator, "profiles", profile, "delete").text
    confirm(operator, "credentials", listed(operator, credential), "rename", label="Old key")
    confirm(operator, "credentials", listed(operator, credential), "revoke")
    assert 'Key: Old key <span class="pill warn">Revoked' in operator.http.get(PAGE).text
    confirm(operator, "profiles", listed(operator, profile), "delete")
    confirm(operator, "credentials", listed(operator, credential), "delete")
    assert (operator.data("GET", PROFILES), operator.data("GET", CREDENTIALS)) == (
        {"profiles": []},
        {"credentials": []},
    )


def test_names_stay_text_in_every_dialog(operator):
    name = '<img src=x>"'
    credential = make_credential(operator, label=name)
    profile = make_profile(operator, credential, displayName=name, model=name)
    paths = [
        f"/credentials/{credential['id']}/{action}" for action in ("rotate", "rename", "disable", "revoke", "delete")
    ]
    paths += [
        f"/profiles/{profile['id']}/{action}" for action in ("edit", "duplicate", "history", "activate", "delete")
    ]
    for path in ["", *paths]:
        text = operator.http.get(PAGE + path).text
        assert ("&lt;img src=x&gt;" in text, "<img src=x>" in text) == (True, False), path


def test_support_reads_every_record_without_its_secret_and_can_disable(operator, stranger):
    credential = make_credential(operator)
    profile = make_profile(operator, credential)
    Member.objects.filter(pk=stranger.member.pk).update(is_staff=True)
    for model in ("credential", "profile", "revision", "check"):
        assert stranger.http.get(f"/admin/models_app/{model}/", params={"q": "a"}).status_code == 200
    assert stranger.http.get(f"/admin/models_app/revision/{profile['activeRevisionId']}/change/").status_code == 200
    detail = stranger.http.get(f"/admin/models_app/credential/{credential['id']}/change/").text
    assert ("Key version" in detail, "Ciphertext" in detail, "Nonce" in detail) == (True, False, False)
    stranger.http.post(
        "/admin/models_app/credential/", data={"action": "disable", "_selected_action": credential["id"]}
    )
    assert audited(operator, "model_credential.disabled")[0].actor.endswith("(support)")
