"""Signing in from a script, and the rules for every change made through a JSON route."""

import pytest

from tests.support.clients import API, PASSWORD, http_client


def refusal(response):
    return response.status_code, response.json()["error"]


def test_a_script_signs_in_changes_something_and_signs_out(server, owner):
    script = http_client(server.url)
    assert refusal(script.get(f"{API}/session")) == (401, "session_ended")
    session = script.post(f"{API}/session", json={"email": f" {owner.email.upper()} ", "password": PASSWORD}).json()
    assert set(session) == set(script.get(f"{API}/session").json()) == {"csrfToken", "expiresAt"}

    script.headers.update({"x-csrf-token": session["csrfToken"], "Origin": server.url})
    assert script.post(f"{API}/api-keys", json={"label": "ci"}).json()["data"]["apiKey"].startswith("agb_")
    assert script.request("DELETE", f"{API}/session", json={}).status_code == 200
    assert script.get(f"{API}/api-keys").status_code == 401


def test_wrong_passwords_from_scripts_lock_the_sign_in_page_too(start_server, new_install):
    server = start_server(
        "--no-jobs", **new_install, AGENTBILL_ADMIN_EMAIL="owner@example.com", AGENTBILL_ADMIN_PASSWORD=PASSWORD
    )
    script = http_client(server.url)

    def attempt(password):
        return script.post(f"{API}/session", json={"email": "owner@example.com", "password": password})

    assert [refusal(attempt("wrong")) for _ in range(5)] == [(401, "authentication_failed")] * 5
    assert refusal(attempt(PASSWORD)) == (429, "rate_limited")
    token = script.get("/accounts/login/").text.split('name="csrfmiddlewaretoken" value="')[1].split('"')[0]
    form = {"login": "owner@example.com", "password": PASSWORD, "csrfmiddlewaretoken": token}
    assert "Too many failed login attempts" in script.post("/accounts/login/", data=form).text


@pytest.mark.parametrize(
    ("header", "value", "expected"),
    [
        ("Origin", None, (403, "origin_required")),
        ("Origin", "https://elsewhere.example.com", (403, "forbidden_origin")),
        ("Origin", "null", (403, "forbidden_origin")),
        ("x-csrf-token", None, (403, "csrf_failed")),
        ("x-csrf-token", "a" * 64, (403, "csrf_failed")),
        ("Content-Type", "text/plain", (415, "unsupported_media_type")),
        ("Cookie", None, (401, "session_ended")),
        ("Host", "elsewhere.example.com", (403, "forbidden_host")),
    ],
)
def test_a_change_needs_the_session_token_origin_and_content_type(operator, header, value, expected):
    request = operator.http.build_request("POST", f"{API}/api-keys", json={"label": "ci"})
    del request.headers[header]
    if value:
        request.headers[header] = value
    assert refusal(operator.http.send(request)) == expected
    assert not operator.account.api_keys.exists()


@pytest.mark.parametrize(
    ("body", "status", "named"),
    [
        ('{"label": 5}', 400, "label"),
        ('{"label": "  "}', 400, "label"),
        ('{"label": "a\\u0000b"}', 400, "label"),
        ('{"label": "\\ud800"}', 400, "label"),
        ('{"label": "a", "scope": "root"}', 400, "scope"),
        ('{"label": "a", "dailyLimitMicro": 5}', 400, "dailyLimitMicro"),
        ('{"label": "a", "dailyLimitMicros": -1}', 400, "dailyLimitMicros"),
        ('{"label": "a", "dailyLimitMicros": NaN}', 400, "dailyLimitMicros"),
        ('{"label": "a", "dailyLimitMicros": ""}', 400, "dailyLimitMicros"),
        ('{"label": "a", "dailyLimitMicros": ' + "9" * 5000 + "}", 400, "dailyLimitMicros"),
        ('{"label": "a", "customerId": "a\\nb"}', 400, "customerId"),
        ('{"label": "a", "expiresAt": 1900000000}', 400, "expiresAt"),
        ('{"label": ' + "[" * 100_000, 400, "label"),
        ('{"label": "' + "a" * 2**20 + '"}', 413, "1 MiB"),
        ("[]", 400, "object"),
        ("{", 400, "JSON"),
        ("", 400, "body"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_bad_input_is_refused_by_name_and_changes_nothing(operator, body, status, named):
    response = operator.http.post(f"{API}/api-keys", content=body, headers={"Content-Type": "application/json"})
    assert response.status_code == status
    assert named in response.json()["message"]
    assert not operator.account.api_keys.exists()


def test_bad_queries_and_unknown_routes_answer_in_json(operator):
    for query in ("limit=0", "limit=many", "limit=1&limit=2", "cursor=%00"):
        response = operator.http.get(f"{API}/audit?{query}")
        assert refusal(response) == (400, "invalid_request")
        assert query.split("=")[0] in response.json()["message"]
    assert refusal(operator.api("GET", "/nothing")) == (404, "not_found")
    assert refusal(operator.api("PUT", "/audit")) == (404, "not_found")


def test_answers_are_not_cached_or_framed(operator):
    for path in (f"{API}/audit", "/dashboard/audit"):
        headers = operator.http.get(path).headers
        assert headers["Cache-Control"] == "no-store"
        assert headers["X-Frame-Options"] == "DENY"
        assert "default-src 'self'" in headers["Content-Security-Policy"]


def test_the_audit_log_pages_from_newest_to_oldest(operator):
    made = [operator.data("POST", "/api-keys", {"label": f"key {n}"})["id"] for n in range(3)]
    first = operator.api("GET", "/audit", limit=2).json()
    second = operator.api("GET", "/audit", limit=2, cursor=first["cursor"]).json()
    events = first["data"]["events"] + second["data"]["events"]
    assert [event["subjectId"] for event in events] == [*reversed(made), str(operator.account.pk)]
    assert events[0]["actor"] == operator.member.email
    assert "cursor" not in second
    assert operator.data("GET", "/audit", cursor="aud_unknown") == {"events": []}
