import pytest
from playwright.sync_api import expect

from accounts.models import Member
from accounts.two_factor.services import two_factor_turn_on
from tests.support.browser import inspect
from tests.support.clients import PASSWORD
from tests.support.fixtures import signed_in
from tests.support.issuer import CLIENT_SECRET, Issuer
from tests.support.server import Server
from tests.support.team import colleague, is_signed_in, new_address, submit, visitor

pytestmark = pytest.mark.usefixtures("unthrottled")


@pytest.fixture(scope="module")
def issuer(db):
    with Issuer() as issuer:
        issuer.client = server = Server("--no-jobs", no_proxy="127.0.0.1", **issuer.env).start()
        yield issuer
        server.stop()
    assert "Traceback" not in server.output(), server.output()
    assert CLIENT_SECRET not in server.output()


@pytest.fixture
def operator(issuer, owner):
    return signed_in(issuer.client.url, owner)


def arrive(issuer, email, link=None, **claims):
    issuer.claims = {"email": email, "email_verified": True, **claims}
    browser = visitor(issuer.client.url)
    if link:
        assert "Continue with Acme ID" in browser.get(link).text
    return browser, browser.get("/accounts/oidc/sso/login/")


def test_a_member_signs_in_under_the_content_security_policy(page, issuer, owner):
    issuer.claims = {"email": owner.email.upper(), "email_verified": True}
    page.goto(f"{issuer.client.url}/dashboard/team")
    inspect(page, "sign-in")
    page.get_by_role("link", name="Continue with Acme ID").click()
    expect(page.get_by_role("rowheader", name=f"{owner.email} (you)")).to_be_visible()
    assert Member.objects.get(pk=owner.pk).password == owner.password


@pytest.mark.parametrize(
    "claims", [{"email_verified": False}, {"email_verified": None}, {"aud": "another"}, {"iss": "another"}, {"exp": 1}]
)
def test_an_unverified_address_or_a_wrong_token_is_refused(issuer, owner, claims):
    browser, answer = arrive(issuer, owner.email, **claims)
    assert answer.status_code in (401, 403)
    assert not is_signed_in(browser)


def test_strangers_and_removed_members_are_not_signed_up(issuer, operator):
    removed = colleague(operator, "operator").member
    operator.data("DELETE", f"/team/members/{removed.pk}")
    for email in (new_address(), removed.email):
        assert "is not a member" in arrive(issuer, email)[1].text
        assert not Member.objects.filter(email=email, is_active=True).exists()


def test_an_invited_person_joins_without_a_password(issuer, operator):
    email = new_address()
    link = operator.data("POST", "/team/invitations", {"email": email, "role": "viewer"})["link"]
    assert [arrive(issuer, *how)[1].status_code for how in [(email,), (new_address(), link)]] == [403, 403]
    browser, _ = arrive(issuer, email, link)
    assert "You have none" in browser.get("/accounts/password/").text
    member = Member.objects.get(email=email)
    assert (member.account, member.role) == (operator.account, "viewer")
    assert is_signed_in(arrive(issuer, email)[0])


def test_the_issuer_does_not_replace_the_second_factor(issuer, owner):
    codes = two_factor_turn_on(member=owner, secret="A" * 32)
    browser, asked = arrive(issuer, owner.email)
    assert not is_signed_in(browser)
    submit(browser, asked, code=codes[0])
    assert is_signed_in(browser)


def test_an_address_claimed_with_a_password_is_entered_only_once_it_is_connected(issuer, operator, new_owner):
    invite = {"email": (email := new_address()), "role": "viewer"}
    claimer = visitor(issuer.client.url)
    submit(claimer, claimer.get(operator.data("POST", "/team/invitations", invite)["link"]), password=PASSWORD)
    elsewhere = signed_in(issuer.client.url, new_owner()).data("POST", "/team/invitations", invite)["link"]
    for link, cause in [(elsewhere, "already in use"), (None, "joined with a password")]:
        browser, answer = arrive(issuer, email, link)
        assert (answer.status_code, cause in answer.text, is_signed_in(browser)) == (403, True, False)

    assert "Connect Acme ID" in claimer.get("/accounts/security/").text
    claimer.get("/accounts/oidc/sso/login/")
    assert is_signed_in(arrive(issuer, email)[0])
    assert not is_signed_in(arrive(issuer, email, elsewhere)[0])
