"""No account reads or moves another's data, and a viewer changes nothing. New URLs are picked up by themselves."""

import pytest

from agentbill_site.routing import router
from budgets.alerts.models import Channel
from tests.support.clients import API, http_client
from tests.support.models import make_credential, make_profile
from tests.support.team import colleague
from tests.support.walk import PARAMETER, dashboard_paths, filled, json_bodies, site_paths, stored

# SECRET names the records, so requests carry it. HIDDEN is only inside them.
SECRET, HIDDEN = "private-name", "private-content"
READS, CHANGES = ["GET", "HEAD", "OPTIONS"], ["POST", "PUT", "PATCH", "DELETE"]
FORM = {"name": "x", "label": "x", "reason": "x", "role": "viewer", "kinds": "run.loop", "generation": 1}
FORM |= {"ceiling": 2, "limit": 2, "amount": 2, "charged": 0}


@pytest.fixture
def victim(stranger):
    """The agent of another account that has one of everything. None of it may change."""
    agent = stranger.agent(label=HIDDEN)
    names = {"agent_id": HIDDEN, "customer_id": SECRET, "task_ref": SECRET}
    agent.hold = agent.preflight(**names, task_ceiling=50, estimated_units=20, idempotency_key="same")["reservation_id"]
    agent.preflight(**names, estimated_units=99)
    agent.record(event_type=f"{HIDDEN}-2", customer_id=SECRET, units=7, idempotency_key="same")
    credential = make_credential(stranger, label=HIDDEN)
    profile = make_profile(stranger, credential, profileId=SECRET, displayName=HIDDEN)
    channel = Channel.objects.create(account=stranger.account, type="email", name=HIDDEN, target=HIDDEN)
    invitation = stranger.data("POST", "/team/invitations", {"email": f"{HIDDEN}@example.com", "role": "owner"})
    policy = stranger.data("PUT", "/model-spend/policies", {"period": "day", "limitMicros": 1_000_000})
    agent.viewer = colleague(stranger, "viewer")
    agent.call_id = stranger.data("GET", "/calls", taskRef=SECRET)["calls"][0]["id"]
    agent.ok("POST", f"/tasks/{SECRET}/requests", {"amount": 5, "reason": HIDDEN})
    asked = stranger.data("GET", "/requests")["requests"][0]
    agent.names = dict.fromkeys(["task_ref", "ref", "customer_id"], SECRET) | {
        "type": "webhook",
        "key_id": agent.key_id,
        "call_id": agent.call_id,
        "request_id": asked["id"],
        "credential_id": credential["id"],
        "profile_id": profile["id"],
        "policy_id": policy["id"],
        "channel_id": channel.pk,
        "invitation_id": invitation["id"],
        "member_id": agent.viewer.member.pk,
    }
    before = settled(stranger.account)
    yield agent
    assert settled(stranger.account) == before
    channel.delete()


def settled(account):
    rows = stored(account)
    # A key's last use is noted in the background.
    return rows | {"accounts.ApiKey": [key | {"last_used_at": None} for key in rows["accounts.ApiKey"]]}


def walk(member, methods, names):
    """Gives the answer to each method on each dashboard URL. Signing in and out are left out."""
    bodies = json_bodies(names)
    query = {"ref": SECRET, "taskRef": SECRET, "customer": SECRET, "key": names["key_id"], "period": "day"}
    query |= {"credentialId": names["credential_id"], "generation": 1, "expected_generation": 1}
    query |= {"policy_id": names["policy_id"]}
    for pattern in dashboard_paths():
        for path in filled(pattern, names):
            for method in methods:
                if method == "GET":
                    yield member.http.get(path)
                if method in READS:
                    yield member.http.request(method, path, params=query)
                elif not path.startswith(API):
                    yield member.http.request(method, path, params=query, data=FORM)
                elif path != f"{API}/session":
                    yield member.http.request(method, path, json=bodies.get((method, PARAMETER.sub("*", pattern)), {}))


def test_no_page_or_route_shows_or_changes_another_accounts_data(operator, admin_agent, stranger, victim):
    pages = list(walk(operator, ["GET"], victim.names))
    assert sum(page.status_code == 200 for page in pages) > 60
    for route in router.routes:
        if "GET" in (getattr(route, "methods", None) or ()):
            pages += [admin_agent.http.get(path) for path in filled(route.path, victim.names)]
    for page in pages:
        # A page may repeat the name that was asked for.
        assert SECRET not in page.text or SECRET in str(page.url), page.url
    for page in [*pages, *walk(operator, CHANGES, victim.names)]:
        assert page.status_code != 500, page.request
        assert not [text for text in (HIDDEN, stranger.member.email) if text in page.text], page.request


def test_a_viewer_sees_the_account_and_changes_nothing(victim):
    pages = list(walk(victim.viewer, READS, victim.names))
    assert not [page.request for page in pages if page.status_code == 500]
    assert sum(HIDDEN in page.text for page in pages) > 20
    for answer in walk(victim.viewer, CHANGES, victim.names):
        # Nothing is routed where a parameter was given an id of the wrong type.
        is_unrouted = answer.status_code == 404 and ("no route" in answer.text or API not in answer.url.path)
        assert is_unrouted or "A viewer cannot change" in answer.text or "Only an owner" in answer.text, answer.request


def test_nothing_outside_the_dashboard_gives_a_member_more(victim):
    others = {PARAMETER.sub("1", path) for path in site_paths() if not path.startswith("/dashboard/")}
    assert {path.split("/")[1] for path in others if "(" not in path} == {"accounts", "admin"}
    for path in sorted(others):
        if path.startswith("/admin/"):
            assert victim.viewer.http.post(path).status_code in (302, 403), path


def test_the_same_names_and_ids_move_only_ones_own_data(operator, admin_agent, victim):
    names = {"agent_id": SECRET, "customer_id": SECRET, "task_ref": SECRET}
    own = admin_agent.preflight(**names, task_ceiling=900, estimated_units=20, idempotency_key="same")
    assert own["task_ceiling"] == 900
    assert own["reservation_id"] != victim.hold
    for success in (True, False):
        event = {"customer_id": SECRET, "reservation_id": victim.hold, "idempotency_key": "same", "success": success}
        assert admin_agent.record(**event)["reservation_status"] == "not_found"
    admin_agent.ok("PUT", f"/tasks/{SECRET}/ceiling", {"ceiling_units": 77})
    admin_agent.ok("PUT", "/budget", {"customer_id": SECRET, "limit_units": 0})
    operator.data("PUT", f"/run-ceilings/{SECRET}", {"ceiling": 1})
    operator.data("PUT", "/customers", {"customerId": SECRET, "limit": 1})
    operator.http.post(f"/dashboard/change-ceiling?ref={SECRET}", data={"ceiling": "2"})
    operator.http.post(f"/dashboard/customers/limit?customer={SECRET}", data={"limit": "2"})
    assert (
        operator.api("POST", f"/calls/{victim.call_id}/correction", {"charged": 0, "reason": "no"}).status_code == 404
    )
    assert operator.api("DELETE", f"/api-keys/{victim.key_id}").status_code == 404
    assert operator.http.post(f"/dashboard/keys/{victim.key_id}/revoke").status_code == 404


def test_nothing_is_open_to_someone_who_is_not_signed_in(server, victim):
    anonymous = http_client(server.url)
    for pattern in dashboard_paths():
        path = PARAMETER.sub("1", pattern)
        if path.startswith(API):
            assert anonymous.get(path).status_code == 401, path
        else:
            assert anonymous.get(path).headers["Location"].startswith("/accounts/login/"), path
    for route in router.routes:
        if not route.path.startswith("/health"):
            method = min(getattr(route, "methods", None) or ["POST"])
            assert anonymous.request(method, PARAMETER.sub("1", route.path)).status_code == 401, route.path
