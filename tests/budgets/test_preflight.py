import uuid

import pytest

from tests.support.clients import Agent
from tests.support.server import eventually


def post(agent, **fields):
    response = agent.http.post("/preflight", json={"agent_id": "researcher", **fields})
    return response.status_code, response.json().get("error")


def test_an_approval_holds_the_estimate_and_landing_on_the_ceiling_fits(agent):
    first = agent.preflight(task_ref="job", task_ceiling=500, estimated_units=12.0)
    assert uuid.UUID(first.pop("reservation_id")).version == 8
    assert first.pop("reservation_expires_at").endswith("Z")
    assert first == {
        "approved": True,
        "reason": None,
        "estimated_units": 12,
        "remaining_units": None,
        "task_ref": "job",
        "task_ceiling": 500,
        "task_used_units": 0,
        "task_remaining_units": 488,
    }
    assert agent.preflight(task_ref="job")["task_remaining_units"] == 487
    assert agent.preflight(task_ref="job", estimated_units=487)["approved"]
    assert not agent.preflight(task_ref="job")["approved"]


def test_a_refusal_gives_its_figures_and_a_link_that_works(agent, operator):
    agent.preflight(task_ref="a/b ?", task_ceiling=100, estimated_units=30)
    agent.record(task_ref="a/b ?", units=25)
    agent.preflight(task_ref="a/b ?", estimated_units=50)
    refusal = agent.preflight(task_ref="a/b ?", estimated_units=26)
    assert refusal["reason"] == "task_ceiling_exceeded"
    figures = [refusal[name] for name in ("refused_by", "limit", "settled", "reserved", "unreconciled", "asked")]
    assert figures == ["run", 100, 25, 50, 0, 26]
    assert (refusal["task_used_units"], refusal["task_remaining_units"], refusal["resets_at"]) == (25, 25, None)
    assert "25 units spent, 50 units held, and 26 units asked" in refusal["message"]
    assert "the run's ceiling" in operator.http.get(refusal["run_url"]).text


def test_a_refused_first_call_opens_the_run_so_a_retry_cannot_raise_it(agent):
    assert not agent.preflight(task_ref="job", task_ceiling=10, estimated_units=11)["approved"]
    retry = agent.preflight(task_ref="job", task_ceiling=1000, estimated_units=11)
    assert (retry["approved"], retry["task_ceiling"]) == (False, 10)


def test_the_per_call_ceiling_refuses_one_bad_estimate(agent):
    refusal = agent.preflight(task_ref="job", task_ceiling=500, estimated_units=51, ceiling=50)
    assert (refusal["reason"], refusal["ceiling"], refusal["remaining_units"]) == ("ceiling_exceeded", 50, None)
    assert agent.preflight(task_ref="job", estimated_units=50, ceiling=50)["approved"]


def test_a_customers_limit_spans_runs_and_zero_refuses_everything(admin_agent):
    admin_agent.ok("PUT", "/budget", {"customer_id": "acme", "limit_units": 10})
    assert admin_agent.preflight(customer_id="acme", estimated_units=7)["remaining_units"] == 3
    refusal = admin_agent.preflight(customer_id="acme", task_ref="job", task_ceiling=99, estimated_units=4)
    assert (refusal["reason"], refusal["refused_by"], refusal["remaining_units"]) == ("budget_exhausted", "customer", 3)
    assert admin_agent.task("job")["reserved_units"] == 0
    admin_agent.ok("PUT", "/budget", {"customer_id": "default", "limit_units": 0})
    assert not admin_agent.preflight(customer_id="")["approved"]


def test_a_keys_customer_pays_for_calls_that_name_none(operator):
    agent = operator.agent(customerId="acme")
    agent.preflight(estimated_units=5)
    agent.record(units=4)
    assert [(row["customerId"], row["used"], row["reserved"]) for row in agent.ok("GET", "/customers")] == [
        ("acme", 4, 0)
    ]


def test_a_keys_daily_limit_bounds_an_agent_that_keeps_opening_runs(operator):
    agent = operator.agent(dailyLimitMicros=2_500_000)
    answers = [agent.preflight(task_ref=f"run-{n}", task_ceiling_usd=1, estimated_usd=1) for n in range(3)]
    assert [answer["approved"] for answer in answers] == [True, True, False]
    assert (answers[2]["reason"], answers[2]["refused_by"]) == ("budget_exhausted", "key_day")
    assert answers[2]["resets_at"].endswith("T00:00:00.000Z")


def test_a_replayed_key_repeats_its_answer_only_while_its_hold_is_open(agent):
    request = {"task_ref": "job", "task_ceiling": 10, "estimated_units": 6, "idempotency_key": "k"}
    first = agent.preflight(**request)
    assert agent.preflight(**request) == first
    assert post(agent, **{**request, "estimated_units": 7}) == (422, "validation_error")
    agent.record(task_ref="job", units=6, reservation_id=first["reservation_id"])
    assert not agent.preflight(**request)["approved"]


def test_a_refusal_is_decided_afresh_after_the_ceiling_rises(admin_agent):
    request = {"task_ref": "job", "task_ceiling": 5, "estimated_units": 6, "idempotency_key": "k"}
    assert not admin_agent.preflight(**request)["approved"]
    admin_agent.ok("PUT", "/tasks/job/ceiling", {"ceiling_units": 6})
    assert admin_agent.preflight(**request)["approved"]


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({"task_ref": "unknown"}, "task_ceiling_required"),
        ({"task_ref": "tokens", "unit": "usd"}, "task_unit_mismatch"),
        ({"task_ref": "tokens", "estimated_usd": 1}, "task_unit_mismatch"),
        ({"task_ref": "new", "task_ceiling": 5, "estimated_usd": 1}, "task_unit_mismatch"),
        ({"task_ref": "new", "task_ceiling": 5, "task_ceiling_usd": 1}, "validation_error"),
        ({"task_ref": "new", "unit": "token", "task_ceiling_usd": 1}, "validation_error"),
        ({"task_ceiling": 5}, "validation_error"),
        ({"unit": "token"}, "validation_error"),
    ],
)
def test_contradictions_are_refused_and_open_nothing(agent, fields, error):
    agent.preflight(task_ref="tokens", task_ceiling=10, unit="token")
    assert post(agent, **fields) == (422, error)
    assert [task["task_ref"] for task in agent.ok("GET", "/tasks")["tasks"]] == ["tokens"]


def test_a_dollar_run_holds_the_callers_estimate_or_a_default(agent):
    stated = agent.preflight(task_ref="job", task_ceiling_usd=1, estimated_usd=0.1 + 0.2)
    assert (stated["estimated_units"], stated["estimate_source"], stated["task_remaining_usd"]) == (
        300_000,
        "caller",
        0.7,
    )
    assert agent.preflight(task_ref="job", unit="usd", estimated_units=7)["estimated_usd"] == 0.000007
    guessed = agent.preflight(task_ref="job", estimated_units=7)
    assert (guessed["estimated_usd"], guessed["estimate_source"]) == (0.1, "default")
    assert agent.preflight(task_ref="tiny", task_ceiling_usd=0.05)["approved"]


def test_holds_expire_with_no_worker_and_a_late_record_still_counts(start_server, agent, operator):
    agent = Agent(start_server("--no-jobs", AGENTBILL_RESERVATION_TTL_SECONDS=1).url, agent.key)
    hold = agent.preflight(task_ref="job", task_ceiling=100, estimated_units=100)
    eventually(lambda: agent.task("job")["reserved_units"] == 0)
    assert "Expired" in operator.http.get("/dashboard/runs/job").text
    late = agent.record(task_ref="job", units=70, reservation_id=hold["reservation_id"])
    assert (late["reservation_status"], late["task_used_units"]) == ("already_closed", 70)
    assert not agent.preflight(task_ref="job", estimated_units=31)["approved"]
