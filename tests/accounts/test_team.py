from concurrent.futures import ThreadPoolExecutor

import pytest
from django.utils import timezone
from playwright.sync_api import expect

from accounts.members import staff_set
from accounts.models import Invitation, Member
from tests.support.browser import inspect, sign_in
from tests.support.clients import PASSWORD
from tests.support.models import make_profile
from tests.support.team import colleague, is_signed_in, new_address, submit, visitor


def invite(operator, email=None, role="operator"):
    return operator.data("POST", "/team/invitations", {"email": email or new_address(), "role": role})


def accept(invitation, password=PASSWORD):
    browser = visitor(invitation["link"].partition("/accounts")[0])
    return browser, submit(browser, browser.get(invitation["link"]), password=password)


def roles(operator):
    return {member["email"]: member["role"] for member in operator.data("GET", "/team")["members"]}


def set_role(operator, other, role):
    return operator.api("PATCH", f"/team/members/{other.member.pk}", {"role": role})


def test_a_link_lets_one_person_join_once_and_is_stored_hashed(operator):
    email = new_address()
    invitation = invite(operator, f" {email.upper()} ", "viewer")
    assert invitation["link"].rpartition("/")[2] not in str(list(Invitation.objects.values()))
    assert accept(invitation, "short")[1].status_code == 422
    with ThreadPoolExecutor(4) as pool:
        assert sum(is_signed_in(browser) for browser, _ in pool.map(accept, [invitation] * 4)) == 1
    assert roles(operator) == {operator.member.email: "owner", email: "viewer"}
    actions = [event["action"] for event in operator.data("GET", "/audit")["events"]]
    assert actions[:2] == ["member.joined", "invitation.created"]


def test_a_revoked_expired_or_replaced_link_is_dead(operator):
    revoked, expired, replaced = (invite(operator) for _ in range(3))
    operator.data("DELETE", f"/team/invitations/{revoked['id']}")
    Invitation.objects.filter(pk=expired["id"]).update(expires_at=timezone.now())
    newest = invite(operator, replaced["email"])
    statuses = [visitor(operator.url).get(one["link"]).status_code for one in (revoked, expired, replaced, newest)]
    assert statuses == [404, 404, 404, 200]


def test_an_invitation_cannot_take_over_a_member_or_staff(operator, stranger):
    for person in (stranger.member, staff_set(actor="test", email=new_address(), is_staff=True)):
        browser, answer = accept(invite(operator, person.email), "another long password")
        assert (answer.status_code, is_signed_in(browser)) == (422, False)
        now = Member.objects.get(pk=person.pk)
        assert (now.password, now.account_id) == (person.password, person.account_id)


def test_only_owners_manage_the_team(operator):
    other = colleague(operator, "operator")
    assert set_role(other, other, "owner").json()["error"] == "forbidden_role"
    assert other.http.post("/dashboard/team/invite", data={"email": new_address(), "role": "owner"}).status_code == 403
    assert "Invite someone" not in other.http.get("/dashboard/team").raise_for_status().text
    assert other.agent().preflight()["approved"]


def test_the_last_owner_stays_even_when_two_step_down_at_once(operator):
    assert operator.api("DELETE", f"/team/members/{operator.member.pk}").json()["error"] == "last_owner"
    owners = [operator, colleague(operator, "owner")]
    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(lambda one: set_role(one, one, "operator").status_code, owners)) == [200, 409]
    assert sorted(roles(operator).values()) == ["operator", "owner"]


@pytest.mark.parametrize(("method", "body"), [("PATCH", {"role": "viewer"}), ("DELETE", None)])
def test_keys_and_links_end_with_the_role_that_made_them(operator, agent, method, body):
    other = colleague(operator, "owner")
    theirs, link = other.agent(label="nightly"), invite(other)["link"]
    assert set_role(operator, other, "operator").json()["data"] == {"revokedKeyIds": []}
    assert visitor(operator.url).get(link).status_code == 404
    assert theirs.preflight()["approved"]
    assert "nightly" in operator.http.get(f"/dashboard/team/members/{other.member.pk}/remove").text
    assert operator.data(method, f"/team/members/{other.member.pk}", body) == {"revokedKeyIds": [theirs.key_id]}
    assert theirs.http.post("/preflight", json={"agent_id": "a"}).status_code == 401
    assert agent.preflight()["approved"]


def test_a_removed_member_is_signed_out_and_can_be_invited_again(operator):
    other = colleague(operator, "operator")
    operator.data("DELETE", f"/team/members/{other.member.pk}")
    assert list(roles(operator)) == [operator.member.email]
    browser, _ = accept(invite(operator, other.member.email))
    assert (is_signed_in(browser), is_signed_in(other.http)) == (True, False)


def test_an_owner_invites_a_viewer_who_is_offered_no_changes(page, operator, agent):
    make_profile(operator)
    agent.preflight(task_ref="job", task_ceiling=5, estimated_units=9)
    sign_in(page, operator, "/dashboard/team")
    page.get_by_role("button", name="Invite someone").click()
    page.get_by_label("Email").fill(new_address())
    page.get_by_label("Viewer").check()
    inspect(page, "team-invite")
    page.get_by_role("button", name="Create link").click()
    link = page.locator("dialog code").inner_text()
    page.get_by_role("button", name="Done").click()
    expect(page.get_by_role("heading", name="Open invitations")).to_be_visible()
    inspect(page, "team")
    page.goto(link)
    inspect(page, "team-join")
    page.get_by_label("Choose a password").fill(PASSWORD)
    page.get_by_role("button", name="Join").click()
    expect(page.get_by_text("View only")).to_be_visible()
    paths = [one.get_attribute("href") for one in page.locator("nav[aria-label=Main] a").all()]
    offered = set()
    for path in [*paths, "/dashboard/runs/job"]:
        page.goto(operator.url + path)
        offered |= set(page.locator("main :is([hx-post], button[hx-get], form[method=post]):visible").all_inner_texts())
    assert offered == {"History"}
