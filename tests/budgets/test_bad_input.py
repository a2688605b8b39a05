"""Bad input gets a 4xx that names the field, and nothing changes."""

import json

import pytest

from budgets.models import Head

RUN = {"agent_id": "a", "task_ref": "t"}
BODIES = {
    "POST /preflight": {**RUN, "task_ceiling": 5, "estimated_units": 1, "ceiling": 1, "idempotency_key": "k"},
    "POST /preflight ": {**RUN, "task_ceiling_usd": 5, "estimated_usd": 1, "unit": "usd", "customer_id": "c"},
    "POST /events": {"customer_id": "c", "event_type": "e", "idempotency_key": "k", "units": 1, "task_ref": "t"},
    "PUT /tasks/t/ceiling": {"ceiling_units": 5, "unit": "token", "agent_id": "a"},
    "PUT /budget": {"customer_id": "c", "limit_units": 5},
    "POST /checkpoint": {"agent_id": "a", "units_so_far": 1, "ceiling": 2},
    "POST /step": {"agent_id": "a", "step_name": "s", "units": 1},
}
NEVER_VALID = ["true", "[]", "{}", "-1", "NaN", "Infinity", "1e400", "9" * 5000, "0.3333333", "[" * 50_000]
BAD_TEXT = ["5", '"a\\u0000"', '"a\\n"', '"\\ud800"', json.dumps("x" * 300), "null"]
BAD_NUMBERS = ['"5"', '""', str(2**31)]


@pytest.fixture
def untouched(admin_agent, operator):
    yield admin_agent
    assert Head.objects.get(pk=operator.account.pk).serial == 0


@pytest.mark.parametrize("route", BODIES)
def test_every_field_refuses_every_bad_value(untouched, route):
    for field, good in BODIES[route].items():
        others = json.dumps({name: value for name, value in BODIES[route].items() if name != field})
        for bad in NEVER_VALID + (BAD_TEXT if isinstance(good, str) else BAD_NUMBERS):
            response = untouched.http.request(*route.split(), content=f'{others[:-1]}, "{field}": {bad}}}')
            assert response.status_code in (400, 422), (field, bad[:20])
            assert f"{field}:" in response.json()["message"], (field, bad[:20])


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "named"),
    [
        ("POST", "/preflight", '{"agent_id": "a", "task_celing": 5}', 422, "did you mean task_ceiling"),
        ("POST", "/preflight", '{"agent_id": "a", "\\ud800": 5}', 422, "is not a field"),
        ("POST", "/preflight", '{"agent_id": "a", "estimated_units": 0}', 422, "estimated_units"),
        ("POST", "/preflight", "{}", 422, "agent_id: is required"),
        ("POST", "/preflight", "[]", 400, "object"),
        ("POST", "/preflight", b"\xff", 400, "JSON"),
        ("POST", "/preflight", " " * 2**21, 413, "1 MiB"),
        ("POST", "/preflight", iter([b" " * 2**16] * 20), 413, "1 MiB"),
        ("POST", "/events", json.dumps({**BODIES["POST /events"], "reservation_id": "x"}), 422, "reservation_id"),
        ("POST", "/events", json.dumps({**BODIES["POST /events"], "metadata": []}), 422, "metadata"),
        ("PUT", "/budget", '{"customer_id": "c", "limit": 5}', 422, "limit_units"),
        ("PUT", "/tasks/t/ceiling", '{"ceiling": 5}', 422, "ceiling_units"),
        ("PUT", "/tasks/t/ceiling", '{"ceiling_units": 0}', 422, "ceiling_units"),
        ("GET", "/tasks/a%00", None, 422, "task_ref"),
        ("GET", "/tasks/" + "x" * 129, None, 414, "task_ref"),
        ("GET", "/tasks?limit=" + "9" * 30, None, 422, "limit"),
        ("GET", "/tasks?agent_id=%00", None, 422, "agent_id"),
        ("GET", "/budget", None, 422, "customer_id"),
        ("GET", "/customers?cursor=x", None, 422, "cursor"),
        ("GET", "/usage?days=0", None, 422, "days"),
        ("GET", "/decisions?task_ref=", None, 422, "task_ref"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_malformed_requests(untouched, method, path, body, status, named):
    response = untouched.http.request(method, path, content=body)
    assert response.status_code == status
    assert named in response.json()["message"]


@pytest.mark.parametrize("typed", ["", "-1", "NaN", "1,5", "1.5", "9" * 30, "5\x00"])
def test_a_limit_typed_badly_is_never_saved(operator, typed):
    forms = {
        "/dashboard/customers/limit": {"customer_id": "acme", "limit": typed},
        "/dashboard/open-run": {"task_ref": "job", "unit": "unit", "ceiling": typed},
    }
    for path, form in forms.items():
        response = operator.http.post(path, data=form)
        assert response.status_code == 422
        assert 'aria-invalid="true"' in response.text
    assert Head.objects.get(pk=operator.account.pk).serial == 0
