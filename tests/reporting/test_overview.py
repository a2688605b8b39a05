"""The overview, and a run's history, family and suggested ceiling."""

from datetime import UTC, datetime, timedelta

from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from playwright.sync_api import expect

from budgets.ledger.batch import apply, apply_batch
from budgets.reporting.overview import overview
from budgets.reporting.run_history import RUNS_PER_LEVEL
from budgets.rules.book import Caller
from budgets.rules.rows import Amounts
from budgets.rules.spawning import Spawn
from budgets.rules.totals import MAX_TRAIL
from tests.reporting.history import Spend, at, spend
from tests.support.browser import inspect, sign_in


def spawn(operator, ref, parent=None, cap=1_000_000):
    caller = Caller(account_id=operator.account.pk, lease_run_id=parent and parent.id)
    limits = Amounts(cap, 10**9, 10**9)
    return apply(Spawn(caller=caller, task_ref=ref, agent_id="lead", profile_id="sonnet", limits=limits, idle_ms=10**8))


def limit(operator, period, micros):
    operator.data("PUT", "/model-spend/policies", {"period": period, "limitMicros": micros})


def test_the_overview_shows_limits_the_dearest_runs_what_runs_and_what_was_refused(operator, agent):
    assert operator.http.get("/").headers["location"] == "/dashboard/overview"
    assert operator.data("GET", "/overview")["checklist"] == {
        "profile": False,
        "key": True,
        "call": False,
        "limit": False,
    }
    limit(operator, "day", 25)
    for number in range(1, 7):
        spend(operator, number, run=f"run-{number}", agent=f"agent-{number}")
    agent.preflight(task_ref="units", task_ceiling=5, estimated_units=9)

    found = operator.data("GET", "/overview", by="agent")
    assert found["today"] == {"spentMicros": 21, "limitMicros": 25, "leftMicros": 4, "thresholdState": "warning"}
    assert [series["costMicros"][-1] for series in found["series"]] == [6, 5, 4, 3, 2 + 1]
    dearest = [f"run-{number}" for number in (6, 5, 4, 3, 2)]
    assert [run["value"] for run in found["dearestRuns"]] == [run["taskRef"] for run in found["running"]] == dearest
    assert [refusal["taskRef"] for refusal in found["refusals"]] == ["units"]


def test_the_month_is_projected_at_the_pace_of_the_last_week(operator):
    with at("2025-04-01"):
        spend(operator, 1_000_000)
        assert overview(operator.account.pk, "agent").projected == 31_000_000
    for day in range(13, 21):
        with at(f"2025-04-{day} 06:00"):
            spend(operator, 200 if day < 20 else 100)
    with at("2025-04-20 12:00"):
        found = overview(operator.account.pk, "agent")
    assert (found.today.spent, found.month.spent, found.running) == (100, 1_001_500, [])
    assert found.projected == 1_001_500 + 200 * 10.5


def test_an_open_spawned_run_is_not_shown_as_both_spent_and_held(operator):
    limit(operator, "day", 5_000_000)
    spawn(operator, "job")
    spend(operator, 300_000)
    assert "$4.00 left of $5.00, with $0.70 held" in operator.http.get("/dashboard/overview").text


def test_a_long_run_keeps_a_short_true_history_that_includes_its_children(operator):
    start = datetime.now(UTC).replace(microsecond=0) - timedelta(hours=1)
    with at(start):
        spawn(operator, "child", spawn(operator, "job"))
    for second in range(1, 121):
        with at(start + timedelta(seconds=second)):
            spend(operator, 10, run="child")
    points = operator.data("GET", "/run-history", taskRef="job")["burnDown"]
    opened = operator.data("GET", "/runs/job")["createdAt"]
    assert MAX_TRAIL // 2 <= len(points) <= MAX_TRAIL
    assert all(point["used"] == (point["at"] - opened) // 100 for point in points)
    assert (points[0]["used"] <= 100, points[-1]["left"]) == (True, 1_000_000 - 1200)


def test_the_tree_puts_children_under_their_parent_and_says_where_it_is_cut(operator):
    root = spawn(operator, "root")
    wide = spawn(operator, "wide", root)
    spawn(operator, "leaf", root)
    newest = [spawn(operator, f"part-{number}", wide) for number in range(RUNS_PER_LEVEL + 1)][-1]
    spawn(operator, "deep", newest)
    tree = operator.data("GET", "/run-history", taskRef="root")["tree"]
    expected = [("root", 0), ("leaf", 1), ("wide", 1), (newest.task_ref, 2), ("deep", 3)]
    assert [(node["taskRef"], node["depth"]) for node in tree[:5]] == expected
    assert len(tree) == 4 + RUNS_PER_LEVEL
    assert [node["taskRef"] for node in tree if node["hasMoreChildren"]] == ["wide"]


def test_a_ceiling_is_suggested_from_enough_runs_and_one_runaway_does_not_set_it(operator, stranger):
    def suggested(who=operator, **params):
        return who.data("GET", "/suggested-ceiling", agentId="researcher", **params)

    spend(operator, 4_900_000, run="runaway")
    assert suggested() is None
    for number in range(1, 20):
        spend(operator, number * 10_000, run=f"run-{number}")
    assert [suggested()[name] for name in ("runs", "median", "percentile95", "ceiling")] == [
        20,
        10**5,
        190_000,
        240_000,
    ]
    assert suggested(unit="token") is suggested(stranger) is None


def test_more_history_takes_no_more_queries_and_reports_read_no_calls(operator):
    client = Client(headers={"host": "localhost"})
    client.force_login(operator.member)
    paths = ["overview?by=customer", "reports?by=customer", "reports?by=member", "runs/run-0", "runs?group=agent"]

    def queries_after(calls):
        caller = Caller(account_id=operator.account.pk)
        apply_batch([Spend(caller=caller, cost=1, run=f"run-{n % 60}", customer=f"c{n}") for n in range(calls)])
        found = {}
        for path in paths * 2:
            with CaptureQueriesContext(connection) as queries:
                assert client.get(f"/dashboard/{path}").status_code == 200
            assert not (path.startswith("reports") and "budgets_call" in str(queries.captured_queries))
            found[path] = len(queries)
        return found

    assert queries_after(2) == queries_after(300)


def test_an_operator_follows_the_money_and_opens_a_run_at_the_suggested_ceiling(page, operator):
    for number in (1, 2, 3, 3):
        spend(operator, 400_000, run=f"run-{number}", customer="<b>acme</b>")
    sign_in(page, operator, "/")
    page.get_by_role("link", name="Customer", exact=True).click()
    page.get_by_text("Show the figures").click()
    spend(operator, 400_000, run="run-2", customer="<b>acme</b>")
    # The page refreshes itself and leaves the figures unfolded.
    expect(page.get_by_role("region", name="Spend by day")).to_contain_text("$2.00")
    expect(page.get_by_role("columnheader", name="<b>acme</b>")).to_be_visible()
    inspect(page, "overview")

    page.get_by_role("link", name="Full report").click()
    inspect(page, "reports")
    with page.expect_download() as started:
        page.get_by_role("link", name="Download CSV").click()
    assert "run-3,run-3,0.800000" in started.value.path().read_text()
    page.get_by_role("link", name="run-3").click()
    expect(page.get_by_role("img", name="What the run had left")).to_be_visible()

    page.goto(f"{operator.url}/dashboard/runs")
    page.get_by_role("button", name="Open a run").click()
    page.get_by_label("Run", exact=True).fill("next")
    page.get_by_label("Agent (optional)").fill("researcher")
    page.get_by_label("Counted in").select_option("usd")
    page.get_by_role("button", name="Use it").click()
    page.get_by_role("button", name="Open run").click()
    expect(page.get_by_role("heading", name="next")).to_be_visible()
    assert operator.data("GET", "/runs/next")["ceiling"] == 1_000_000
