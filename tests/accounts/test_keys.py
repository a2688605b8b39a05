from accounts.clock import now_ms
from accounts.models import ApiKey
from tests.support.server import eventually


def listed(operator):
    return operator.data("GET", "/api-keys")["apiKeys"][0]


def test_a_key_is_shown_once_stored_hashed_and_safe_by_default(operator, agent):
    key = listed(operator)
    assert (key["scope"], key["defaultRunCeilingMicros"], key["dailyLimitMicros"]) == ("agent", 5_000_000, 100_000_000)
    assert (key["member"], key["lastUsedAt"]) == (operator.member.email, None)
    everything = [key, ApiKey.objects.filter(pk=key["id"]).values().get(), operator.data("GET", "/audit")]
    assert agent.key[4:-4] not in str(everything) + operator.http.get("/dashboard/keys").text
    agent.preflight()
    assert eventually(lambda: listed(operator)["lastUsedAt"]) >= key["createdAt"]


def test_a_key_stops_working_when_it_expires(operator):
    agent = operator.agent(expiresAt=now_ms() + 1500)
    assert eventually(lambda: agent.http.get("/tasks").json().get("error")) == "key_expired"
    assert listed(operator)["status"] == "expired"


def test_an_empty_daily_limit_is_not_taken_for_none(operator):
    form = {"label": "ci", "scope": "agent", "default_run_ceiling_micros": "5", "daily_limit_micros": ""}
    assert "tick No daily limit" in operator.http.post("/dashboard/keys/new", data=form).text
    assert operator.http.post("/dashboard/keys/new", data={**form, "no_daily_limit": "on"}).status_code == 200
    assert listed(operator)["dailyLimitMicros"] is None
