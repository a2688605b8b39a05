"""One account can never read or move another's data."""

import re

import pytest
from django.urls import get_resolver

from agentbill_site.routing import router
from tests.support.clients import API, http_client

SECRET = "private-name"


@pytest.fixture
def victim(stranger):
    """Another account, in which every name is SECRET."""
    agent = stranger.agent(label=SECRET)
    names = {"agent_id": SECRET, "customer_id": SECRET, "task_ref": SECRET}
    agent.hold = agent.preflight(**names, task_ceiling=50, estimated_units=20, idempotency_key="same")["reservation_id"]
    agent.preflight(**names, estimated_units=99)
    agent.record(event_type=f"{SECRET}-2", customer_id=SECRET, units=7, idempotency_key="same")
    agent.call_id = stranger.data("GET", "/calls", taskRef=SECRET)["calls"][0]["id"]

    def state():
        keys = [key["status"] for key in stranger.data("GET", "/api-keys")["apiKeys"]]
        return agent.task(SECRET), agent.ok("GET", "/customers"), agent.ok("GET", "/decisions"), keys

    before = state()
    yield agent
    assert state() == before


def dashboard_paths(patterns=None, prefix="/"):
    for pattern in get_resolver().url_patterns if patterns is None else patterns:
        path = prefix + str(pattern.pattern).strip("^$")
        if hasattr(pattern, "url_patterns"):
            yield from dashboard_paths(pattern.url_patterns, path)
        elif path.startswith("/dashboard/"):
            yield path


def filled(path, victim):
    path = re.sub(r"<(\w+:)?key_id>", victim.key_id, path)
    path = re.sub(r"<int:\w+>", str(victim.call_id), path)
    return re.sub(r"\(\?P<.*\)|<.*?>|\{.*?\}", SECRET, path)


def test_no_page_or_route_shows_another_accounts_data(operator, admin_agent, victim):
    pages = [operator.http.get(filled(path, victim)) for path in dashboard_paths()]
    readable = [route.path for route in router.routes if "GET" in route.methods]
    pages += [admin_agent.http.get(filled(path, victim)) for path in readable]
    assert sum(page.status_code == 200 for page in pages) > 15
    for page in pages:
        assert page.status_code < 500
        # A "not found" may repeat the name that was asked for.
        assert SECRET not in page.text or (page.status_code == 404 and SECRET in page.url.path), page.url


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
    for path in dashboard_paths():
        response = anonymous.get(filled(path, victim))
        if path.startswith(API):
            assert response.status_code == 401, path
        else:
            assert response.headers["Location"].startswith("/accounts/login/"), path
    for route in router.routes:
        if not route.path.startswith("/health"):
            assert anonymous.request(min(route.methods), filled(route.path, victim)).status_code == 401, route.path
