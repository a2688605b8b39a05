import base64
import html
import json
import re
import time

import pytest
from allauth.mfa.models import Authenticator
from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP
from django.contrib.sessions.models import Session
from django.core.management import call_command
from django.test import override_settings
from playwright.sync_api import expect

from accounts.keyring import keyring_reencrypt
from accounts.members import recovery_link_issue, staff_set
from accounts.two_factor.models import SignInSecret
from accounts.two_factor.services import two_factor_turn_off, two_factor_turn_on
from agentbill_site.environment import new_keyring
from tests.support.browser import inspect, sign_in
from tests.support.clients import API, PASSWORD
from tests.support.team import colleague, is_signed_in, submit, visitor

pytestmark = pytest.mark.usefixtures("unthrottled")


def app_code(secret):
    """What an authenticator app shows, from another implementation than the server's."""
    return TOTP(base64.b32decode(secret), 6, SHA1(), 30).generate(time.time()).decode()


def snippet(page):
    return html.unescape(re.search(r"<pre.*?<code>(.*?)</code>", page.text, re.DOTALL)[1])


@pytest.fixture
def guarded(operator):
    """A viewer who has turned two-factor sign-in on."""
    viewer = colleague(operator, "viewer")
    form = viewer.http.get("/accounts/security/turn-on/")
    viewer.secret = snippet(form)
    assert submit(viewer.http, form, code=app_code(viewer.secret), password="wrong").status_code == 422
    assert submit(viewer.http, form, code="1", password=PASSWORD).status_code == 422
    viewer.codes = snippet(submit(viewer.http, form, code=app_code(viewer.secret), password=PASSWORD)).split()
    return viewer


def script(member, **code):
    browser = visitor(member.url)
    answer = browser.post(f"{API}/session", json={"email": member.member.email, "password": PASSWORD, **code})
    assert is_signed_in(browser) == (answer.status_code == 200)
    return answer.json().get("error")


def test_a_script_needs_a_code_and_each_works_once(guarded):
    code = app_code(guarded.secret)
    assert script(guarded) == "code_required"
    assert [script(guarded, code=f"{code[:3]} {code[3:]}"), script(guarded, code=code)] == [
        None,
        "authentication_failed",
    ]
    assert [script(guarded, code=guarded.codes[0]) for _ in range(2)] == [None, "authentication_failed"]


def test_wrong_codes_are_throttled(guarded):
    assert [script(guarded, code="1") for _ in range(5)] == ["authentication_failed"] * 5
    assert script(guarded, code=app_code(guarded.secret)) == "rate_limited"


def test_the_admin_asks_for_the_code(guarded):
    staff_set(actor="test", email=guarded.member.email, is_staff=True)
    browser = visitor(guarded.url)
    asked = submit(browser, browser.get("/admin/"), login=guarded.member.email, password=PASSWORD)
    assert not is_signed_in(browser)
    assert submit(browser, asked, code="1").status_code == 422
    admin = submit(browser, asked, code=app_code(guarded.secret))
    assert admin.url.path == "/admin/"
    assert "/admin/mfa/" not in admin.text


def test_a_recovery_link_asks_for_the_code_and_the_command_line_lets_one_back_in(guarded):
    guarded.member.refresh_from_db()
    link = recovery_link_issue(actor="test", member=guarded.member)
    browser = visitor(guarded.url)
    form = browser.get(link[link.index("/accounts/") :])
    asked = submit(browser, form, new_password1=PASSWORD, new_password2=PASSWORD)
    assert not is_signed_in(browser)
    submit(browser, asked, code=guarded.codes[0])
    assert is_signed_in(browser)
    stored = SignInSecret.objects.count()
    call_command("reset_two_factor", guarded.member.email)
    assert (script(guarded), SignInSecret.objects.count()) == (None, stored - 2)


def test_replacing_codes_and_turning_off_need_a_code(guarded):
    def confirm(path, code):
        return submit(guarded.http, guarded.http.get(f"/accounts/security/{path}/"), code=code)

    fresh = snippet(confirm("recovery-codes", guarded.codes[0])).split()
    assert confirm("turn-off", guarded.codes[1]).status_code == 422
    assert "sign-in is off" in confirm("turn-off", fresh[0]).text


def test_no_secret_is_stored_in_the_clear(guarded):
    sessions = [one.get_decoded() for one in Session.objects.all()]
    stored = str(
        [sessions, list(Authenticator.objects.values()), [bytes(one.ciphertext) for one in SignInSecret.objects.all()]]
    )
    assert not [secret for secret in (guarded.secret, *guarded.codes) if secret in stored]


def test_secrets_move_to_a_new_keyring_key(owner):
    old, new = (json.loads(new_keyring())["keys"][0] | {"version": version} for version in (8, 9))

    def keyring(*keys):
        document = json.dumps({"activeVersion": keys[-1]["version"], "keys": keys})
        return override_settings(SECRET_KEYRING_FILE="", SECRET_KEYRING=document)

    with keyring(old):
        codes = two_factor_turn_on(member=owner, secret="A" * 32)
    with keyring(old, new):
        list(keyring_reencrypt())
    with keyring(new):
        app, recovery = (one.wrap() for one in Authenticator.objects.filter(user=owner).order_by("pk"))
        works = app.validate_code(app_code("A" * 32)), recovery.validate_code(codes[0])
    two_factor_turn_off(actor="test", member=owner)
    assert works == (True, True)


def test_turning_it_on_and_signing_in_in_a_browser(page, operator):
    sign_in(page, operator, "/accounts/security/")
    inspect(page, "security")
    page.get_by_role("link", name="Turn on").click()
    inspect(page, "security-turn-on")
    page.get_by_label("Code from the app").fill(app_code(page.locator("pre").inner_text()))
    page.get_by_label("Your password").fill(PASSWORD)
    page.get_by_role("button", name="Turn on").click()
    code = page.get_by_role("group", name="the recovery codes").inner_text().split()[0]
    inspect(page, "security-codes")
    page.context.clear_cookies()
    page.goto(f"{operator.url}/dashboard/team")
    page.get_by_label("Email").fill(operator.member.email)
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    page.get_by_label("Code").fill(code)
    inspect(page, "security-code")
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("cell", name="On", exact=True)).to_be_visible()
