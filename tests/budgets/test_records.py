import uuid

from budgets.models import Call


def figures(agent, ref="job"):
    task = agent.task(ref)
    return task["used_units"], task["reserved_units"]


def hold(agent, units, **fields):
    return agent.preflight(task_ref="job", task_ceiling=500, estimated_units=units, **fields)["reservation_id"]


def test_a_record_closes_its_whole_hold_and_a_duplicate_changes_nothing(agent):
    event = {"task_ref": "job", "units": 12, "reservation_id": hold(agent, 40).upper(), "idempotency_key": "k" * 256}
    answer = agent.record(**event)
    assert (answer["reservation_status"], answer["reservation_released_units"]) == ("settled", 40)
    assert (answer["task_used_units"], answer["task_remaining_units"], answer["task_exceeded"]) == (12, 488, False)
    assert agent.record(**event)["status"] == "duplicate_ignored"
    assert figures(agent) == (12, 0)


def test_without_an_id_it_closes_an_equal_hold_or_else_the_smallest_of_its_own_agent(agent):
    for units in (40, 20, 30, 25):
        hold(agent, units)
    hold(agent, 5, agent_id="writer")
    agent.record(task_ref="job", units=40)
    assert figures(agent) == (40, 80)
    agent.record(task_ref="job", units=100)
    assert figures(agent) == (140, 60)


def test_an_unknown_reservation_falls_back_to_matching(agent):
    hold(agent, 40)
    assert agent.record(task_ref="job", units=1, reservation_id=str(uuid.uuid4()))["reservation_status"] == "not_found"
    assert figures(agent) == (1, 0)


def test_a_reservation_supplies_the_run_and_customer_that_a_record_leaves_out(agent):
    agent.record(units=12, reservation_id=hold(agent, 40, customer_id="acme"))
    assert figures(agent) == (12, 0)
    assert agent.ok("GET", "/budget", customer_id="acme")["used"] == 12


def test_a_record_for_another_customer_strands_nothing(agent):
    hold(agent, 40, customer_id="acme")
    agent.record(task_ref="job", units=12, customer_id="globex")
    assert figures(agent) == (12, 0)
    balances = {row["customerId"]: (row["used"], row["reserved"]) for row in agent.ok("GET", "/customers")}
    assert balances == {"acme": (0, 0), "globex": (12, 0)}


def test_a_repeated_release_frees_only_one_hold(agent):
    hold(agent, 10), hold(agent, 10)
    for _ in range(2):
        assert agent.record(task_ref="job", units=10, success=False, idempotency_key="k")["status"] == "released"
    assert figures(agent) == (0, 10)
    assert agent.record(task_ref="job", units=10, idempotency_key="k")["status"] == "recorded"


def test_spend_above_the_ceiling_is_recorded_and_flagged(agent):
    assert agent.record(task_ref="job", units=600, reservation_id=hold(agent, 40))["task_exceeded"]
    report = agent.ok("GET", "/decisions")
    assert (report["blocked_total"], report["overrun_total"]) == (0, 1)
    assert (report["decisions"][0]["reason"], report["decisions"][0]["blocked"]) == ("task_overrun_recorded", False)
    assert not agent.preflight(task_ref="job")["approved"]


def test_402_comes_only_without_a_hold_and_the_spend_is_stored(admin_agent):
    admin_agent.ok("PUT", "/budget", {"customer_id": "default", "limit_units": 10})
    admin_agent.record(task_ref="job", units=15, reservation_id=hold(admin_agent, 10))
    event = admin_agent.event(task_ref="job", units=5)
    response = admin_agent.http.post("/events", json=event)
    assert (response.status_code, response.json()["error"]) == (402, "budget_exhausted")
    assert admin_agent.ok("POST", "/events", event)["status"] == "duplicate_ignored"
    assert figures(admin_agent) == (20, 0)


def test_missing_usage_costs_at_least_the_hold(agent):
    answer = agent.record(task_ref="job", units=0, usage_missing=True, reservation_id=hold(agent, 40))
    assert answer["units_recorded"] == 40
    assert agent.task("job")["usage_missing_calls"] == 1


def test_an_unpriced_dollar_record_costs_its_hold_and_never_zero(agent):
    agent.preflight(task_ref="job", task_ceiling_usd=1, estimated_usd=0.25)
    held, guessed = (agent.record(task_ref="job", units=0, metadata={"model": "unheard-of"}) for _ in range(2))
    assert (held["charged_usd"], held["charge_basis"]) == (0.25, "reservation")
    assert (guessed["charged_usd"], guessed["charge_basis"]) == (0.1, "estimate")
    assert agent.task("job")["unpriced_calls"] == 2
    assert agent.ok("GET", "/budget", customer_id="default")["used"] == 0


def test_a_record_never_opens_a_run(agent):
    assert "task_used_units" not in agent.record(task_ref="nowhere", units=3)
    assert agent.http.get("/tasks/nowhere").json()["error"] == "task_not_found"
    assert agent.ok("GET", "/budget", customer_id="default")["used"] == 3


def test_odd_metadata_and_unknown_fields_never_cost_a_record(agent, operator):
    metadata = '{"step": "a\\u0000\\ud800", "big": "%s", "n": NaN, "huge": %s}' % ("x" * 100_000, "9" * 400)  # noqa: UP031
    body = f'{{"customer_id": "c", "event_type": "e", "idempotency_key": "k", "extra": 1, "metadata": {metadata}}}'
    assert agent.http.post("/events", content=body).json()["status"] == "recorded"
    stored = Call.of(operator.account.pk).get().details
    assert stored == {"_trimmed": True, "step": "a\ufffd\ufffd", "n": None, "huge": None}
