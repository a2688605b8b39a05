from urllib.parse import quote

import pytest

from tests.support.clients import Agent, http_client


def put_ceiling(agent, ref="job", **body):
    response = agent.http.put(f"/tasks/{ref}/ceiling", json=body)
    return response.status_code, response.json().get("error")


def test_a_run_opened_beforehand_keeps_its_ceiling_and_takes_its_first_agents_label(agent):
    opened = agent.ok("PUT", "/tasks/job/ceiling", {"ceiling_usd": 2.5})
    assert (opened["task_created"], opened["agent_id"], opened["ceiling_units"]) == (True, "console", 2_500_000)
    assert agent.preflight(task_ref="job", task_ceiling_usd=99)["task_ceiling_usd"] == 2.5
    assert agent.task("job")["agent_id"] == "researcher"
    assert put_ceiling(agent, ceiling_units=1, unit="token") == (422, "task_unit_mismatch")


def test_an_agent_key_cannot_lift_its_own_cap(operator, agent, admin_agent):
    agent.preflight(task_ref="job", task_ceiling=100, estimated_units=30)
    assert put_ceiling(agent, ceiling_units=101) == (403, "forbidden")
    assert agent.http.put("/budget", json={"customer_id": "default", "limit_units": None}).status_code == 403
    assert put_ceiling(operator.agent(), ceiling_units=50) == (403, "forbidden")
    assert put_ceiling(agent, ceiling_units=29) == (409, "ceiling_below_committed")
    assert put_ceiling(agent, ceiling_units=30) == (200, None)
    assert put_ceiling(admin_agent, ceiling_units=200) == (200, None)
    latest = operator.data("GET", "/audit")["events"][0]
    assert (latest["action"], latest["details"]) == ("run.ceiling_changed", {"from": 30, "ceiling": 200})


@pytest.mark.parametrize("ref", ["a b", "é", "100%", "a+b", "a/b", "a?b#c", "a/ceiling", "<b>", "x" * 128, "/a//"])
def test_any_task_ref_reaches_its_route_and_its_page(agent, operator, ref):
    agent.ok("PUT", f"/tasks/{quote(ref, safe='')}/ceiling", {"ceiling_units": 1})
    assert agent.task(quote(ref, safe=""))["task_ref"] == ref
    assert operator.data("GET", f"/runs/{quote(ref, safe='')}")["taskRef"] == ref
    page = operator.http.get(agent.preflight(task_ref=ref, estimated_units=2)["run_url"])
    assert page.status_code == 200
    assert "<b>" not in page.text


def test_tasks_are_listed_by_age_or_by_use(agent):
    for ref, unit, used in [("a", "unit", 900), ("b", "usd", 1), ("c", "token", 5), ("d", "unit", 2)]:
        agent.preflight(agent_id=unit, task_ref=ref, task_ceiling=1000, unit=unit, estimated_units=used)
        agent.record(event_type=unit, task_ref=ref, units=used)

    def listed(**query):
        return "".join(task["task_ref"] for task in agent.ok("GET", "/tasks", **query)["tasks"])

    assert (listed(), listed(sort="used"), listed(agent_id="unit"), listed(limit=1)) == ("dcba", "bcad", "da", "d")


def test_a_tasks_breakdown_and_the_usage_report_add_up(agent):
    agent.preflight(task_ref="job", task_ceiling=1000, unit="token")
    for step, output in [("plan", 10), ("plan", 20), ("write", 5)]:
        metadata = {"provider": "openai", "model": "unheard-of", "step": step, "tokens": {"input": 1, "output": output}}
        agent.record(task_ref="job", units=output + 1, metadata=metadata)
    agent.record(event_type="tool", units=2)

    breakdown = agent.task("job")["breakdown"]
    assert (breakdown["calls"], breakdown["units"], breakdown["list_price_usd_estimate"]) == (3, 38, None)
    assert [(row["step"], row["units"]) for row in breakdown["by_step"]] == [("plan", 32), ("write", 6)]
    assert breakdown["by_model"][0]["tokens"]["output"] == 35
    usage = agent.ok("GET", "/usage", by="event_type")
    assert (usage["total_units"], usage["total_events"]) == (40, 4)
    assert [(row["event_type"], row["share"]) for row in usage["groups"]] == [("researcher", 0.95), ("tool", 0.05)]


def test_customers_are_made_on_sight_and_paged(admin_agent):
    assert admin_agent.ok("GET", "/budget", customer_id="a")["customer_created"]
    admin_agent.preflight(customer_id="b", estimated_units=4)
    limited = admin_agent.ok("PUT", "/budget", {"customer_id": "b", "limit_units": 3})
    assert (limited["reserved"], limited["remaining"], limited["is_blocked"]) == (4, 0, True)
    first = admin_agent.http.get("/customers?limit=1")
    second = admin_agent.http.get(f"/customers?limit=1&cursor={first.headers['X-Next-Cursor']}")
    assert [page.json()[0]["customerId"] for page in (first, second)] == ["b", "a"]
    assert "X-Next-Cursor" not in second.headers


def test_a_checkpoint_advises_and_holds_nothing(admin_agent):
    admin_agent.ok("PUT", "/budget", {"customer_id": "default", "limit_units": 10})

    def check(**fields):
        answer = admin_agent.ok("POST", "/checkpoint", {"agent_id": "a", **fields})
        return answer["approved"], answer["reason"], answer["remaining_units"]

    assert check(units_so_far=10) == (True, None, 10)
    assert check(units_so_far=11) == (False, "budget_exhausted", 10)
    assert check(units_so_far=6, ceiling=5) == (False, "ceiling_exceeded", None)
    assert check(units_so_far=11, customer_id="unknown") == (True, None, None)


def test_a_step_is_an_anomaly_above_twice_its_recent_mean(agent):
    def step(units):
        answer = agent.ok("POST", "/step", {"agent_id": "a", "step_name": "search", "units": units})
        return answer["anomaly"], answer["baseline_units"], answer["deviation_pct"]

    assert [step(8) for _ in range(5)] == [(False, None, None)] * 5
    assert step(11) == (False, 8, 38)
    assert step(18) == (True, 9, 112)


def test_health_needs_no_key_and_a_base_url_may_end_in_a_slash(server, agent):
    assert [http_client(server.url).get(path).json() for path in ("/health", "/health/db")] == [{"status": "ok"}] * 2
    assert agent.http.post(f"{server.url}//preflight", json={"agent_id": "a"}).json()["approved"]


def test_only_unknown_keys_are_rate_limited(start_server, agent):
    url = start_server("--no-jobs").url
    assert http_client(url).get("/tasks").json()["error"] == "unauthorized"
    unknown = Agent(url, "agb_unknown")
    # Twice the limit, in case a new minute starts halfway.
    statuses = [unknown.http.get("/tasks").status_code for _ in range(62)]
    assert statuses[:30] == [401] * 30
    assert 429 in statuses
    assert Agent(url, agent.key).preflight()["approved"]
