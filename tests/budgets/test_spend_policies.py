"""Spend policies through their JSON routes, and what they do to dollar preflights."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from django.db import connection
from django.test import override_settings
from django.test.utils import CaptureQueriesContext

from accounts.errors import NotFound
from budgets.ledger.batch import apply
from budgets.models import SpendPolicy
from budgets.policies import policy_create
from budgets.rules.book import Caller
from budgets.rules.checks import BookCheck
from budgets.rules.totals import Report
from budgets.spend import spend_summary
from tests.models_app.helpers import PROFILES, audited, generation, refusal
from tests.support.models import READ_ONLY, limits, make_credential, make_profile, pricing

POLICIES = "/model-spend/policies"


def add(operator, limit=1_000_000, period="day", **fields):
    return operator.data("PUT", POLICIES, {"period": period, "limitMicros": limit, **fields})


def update(operator, policy, **fields):
    same = {name: policy[name] for name in ("profileId", "period", "limitMicros")}
    return operator.api("PUT", POLICIES, {"policyId": policy["id"], **generation(policy), **same, **fields})


def delete(operator, policy):
    return operator.api("DELETE", f"{POLICIES}/{policy['id']}", generation(policy))


def windows(operator):
    found = operator.data("GET", "/model-spend")["summary"]["windows"]
    return {(window["profileId"], window["period"]): window for window in found}


def figures(window):
    return [window[f"estimated{part}Micros"] for part in ("Settled", "Reserved", "Unreconciled")]


def hold(agent, micros):
    return agent.preflight(task_ref="job", task_ceiling_usd=1000, unit="usd", estimated_units=micros)


def spend(agent, micros):
    agent.record(task_ref="job", reservation_id=hold(agent, micros)["reservation_id"])


def spend_on_profile(operator, profile_id, micros):
    caller = Caller(account_id=operator.account.pk)
    apply(BookCheck(caller=caller, profile_id=profile_id, cost_micros=micros, report=Report()))


def test_a_new_account_has_its_two_windows_and_no_policy(operator):
    answer = operator.data("GET", "/model-spend")
    day, month = answer["summary"]["windows"]
    assert (answer["policies"], answer["summary"]["isEstimate"]) == ([], True)
    assert (day["scope"], day["profileId"], day["policy"], day["thresholdState"]) == ("principal", None, None, None)
    assert day["windowStartsAt"] <= datetime.now(UTC).isoformat() < day["windowEndsAt"]
    assert all(month[edge].endswith("-01T00:00:00.000Z") for edge in ("windowStartsAt", "windowEndsAt"))
    assert figures(day) == figures(month) == [0, 0, 0]


@pytest.mark.parametrize("period", ["day", "month"])
def test_a_policy_refuses_the_next_preflight_with_the_panels_figures(operator, agent, period):
    spend(agent, 600_000)
    hold(agent, 300_000)
    add(operator, period=period)
    refused, window = hold(agent, 100_001), windows(operator)[None, period]
    assert (refused["reason"], refused["refused_by"]) == ("budget_exhausted", f"account_{period}")
    assert (
        [refused["settled"], refused["reserved"], refused["unreconciled"]] == figures(window) == [600_000, 300_000, 0]
    )
    assert (refused["limit"], refused["resets_at"]) == (window["policy"]["limitMicros"], window["windowEndsAt"])
    assert hold(agent, 100_000)["approved"]
    assert agent.preflight(task_ref="in-units", task_ceiling=5)["approved"]


def test_editing_or_deleting_a_limit_keeps_the_spend(operator, agent):
    policy = add(operator, 100)
    spend(agent, 100)
    policy = update(operator, policy, limitMicros=150).json()["data"]
    assert [hold(agent, micros)["approved"] for micros in (51, 50)] == [False, True]
    assert delete(operator, policy).json()["data"]["id"] == policy["id"]
    assert hold(agent, 7)["approved"]
    assert figures(windows(operator)[None, "day"]) == [100, 57, 0]


def test_the_state_turns_exactly_at_the_warning_and_at_the_limit(operator, agent):
    assert add(operator, 1000)["warnPercent"] == 80
    states = []
    for micros in (799, 1, 199, 1):
        hold(agent, micros)
        states.append(windows(operator)[None, "day"]["thresholdState"])
    assert states == ["ok", "warning", "warning", "exceeded"]


def test_every_conflict_is_refused_and_every_change_is_audited(operator):
    first = add(operator, 5, warnPercent=50)
    assert refusal(operator.api("PUT", POLICIES, {"period": "day", "limitMicros": 9})) == (409, "conflict")
    second = update(operator, first, limitMicros=6).json()["data"]
    assert (second["generation"], second["warnPercent"]) == (2, 50)
    assert refusal(update(operator, first)) == refusal(delete(operator, first)) == (409, "conflict")
    for moved in ({"period": "month"}, {"profileId": make_profile(operator)["id"]}):
        assert refusal(update(operator, second, **moved)) == (400, "invalid_input")
    delete(operator, second)
    assert refusal(update(operator, second)) == refusal(delete(operator, second)) == (404, "not_found")
    third = add(operator, 7)
    assert refusal(update(operator, first)) == (409, "conflict")
    assert operator.data("GET", POLICIES) == {"policies": [third]}

    events = audited(operator, "model_spend_policy.")
    assert [(e.action.split(".")[1], e.subject_id, e.details["period"], e.details["limitMicros"]) for e in events] == [
        ("created", first["id"], "day", 5),
        ("updated", first["id"], "day", 6),
        ("deleted", first["id"], "day", 6),
        ("created", third["id"], "day", 7),
    ]


def test_of_racing_changes_exactly_one_wins(operator):
    with ThreadPoolExecutor(6) as pool:
        adds = pool.map(lambda n: operator.api("PUT", POLICIES, {"period": "day", "limitMicros": n}), range(1, 7))
        assert sorted(answer.status_code for answer in adds) == [200] + [409] * 5
        (policy,) = operator.data("GET", POLICIES)["policies"]
        edits = pool.map(lambda n: update(operator, policy, limitMicros=n), range(1, 7))
        assert sorted(answer.status_code for answer in edits) == [200] + [409] * 5


def test_a_bad_policy_is_refused_by_its_field(operator):
    bad = [("limitMicros", value) for value in (0, -1, 10**12 + 1, 1.5, "5", None, True)]
    bad += [("warnPercent", 0), ("warnPercent", 101), ("period", "week"), ("profileId", ""), ("limitMicro", 5)]
    for field, value in [*bad, ("policyId", "msp_" + "a" * 32), ("expectedGeneration", 1)]:
        answer = operator.api("PUT", POLICIES, {"period": "day", "limitMicros": 5, field: value})
        assert refusal(answer) == (400, "invalid_request"), (field, value)
        assert field in answer.json()["message"]
    assert operator.data("GET", POLICIES) == {"policies": []}


def test_another_accounts_policy_and_profile_read_as_not_found(operator, stranger):
    theirs = add(stranger, profileId=make_profile(stranger)["id"])
    borrowed = operator.api("PUT", POLICIES, {"period": "day", "limitMicros": 1, "profileId": theirs["profileId"]})
    assert {refusal(one) for one in (update(operator, theirs), delete(operator, theirs), borrowed)} == {
        (404, "not_found")
    }
    assert stranger.data("GET", POLICIES) == {"policies": [theirs]}


def test_a_policy_and_its_spend_belong_to_the_profile_id(operator):
    credential = make_credential(operator)
    profiles = [make_profile(operator, credential, profileId=name) for name in ("limited", "spender", "idle")]
    policy = add(operator, period="month", profileId="limited")
    spend_on_profile(operator, "limited", 7)
    spend_on_profile(operator, "spender", 5)
    before = windows(operator)
    assert {profile_id for profile_id, _ in before} == {None, "limited", "spender"}
    assert (figures(before["limited", "month"]), before["limited", "month"]["policy"]) == ([7, 0, 0], policy)

    for profile in profiles:
        operator.data("DELETE", f"{PROFILES}/{profile['id']}", generation(profile))
    assert windows(operator) == before
    assert operator.api("PUT", POLICIES, {"period": "day", "limitMicros": 1, "profileId": "limited"}).status_code == 404
    make_profile(operator, credential, profileId="limited")
    assert windows(operator) == before


def test_a_static_profile_counts_only_against_the_account(operator, tmp_path):
    entry = {"profileId": "fixed", "displayName": "Fixed", "model": "m", "apiMode": "chat-completions"}
    entry |= {"upstreamUrl": "http://127.0.0.1:9/v1/chat/completions", "credentialFile": "key"}
    entry |= {"pricing": pricing(), "limits": limits(), "maxProxyOperations": READ_ONLY}
    (tmp_path / "profiles.json").write_text(json.dumps({"profiles": [entry]}))
    spend_on_profile(operator, "fixed", 5)
    with override_settings(PROFILES_FILE=str(tmp_path / "profiles.json"), PRIVATE_UPSTREAMS=["http://127.0.0.1:9"]):
        shown = spend_summary(operator.account.pk).windows
        assert [(window.label, window.budget.settled) for window in shown] == [("All runs", 5)] * 2
        with pytest.raises(NotFound, match="static profile"):
            policy_create(
                account_id=operator.account.pk,
                actor=operator.member,
                owner=("profile", "fixed"),
                period="day",
                limit_micros=1,
                warn_percent=None,
            )


def test_the_most_policies_take_no_more_queries_and_one_more_is_refused(operator):
    fields = {"account": operator.account, "scope": "profile", "period": "day", "limit_micros": 9, "warn_percent": 80}
    for number in range(64):
        SpendPolicy.objects.create(subject=f"profile-{number}", **fields)
        spend_on_profile(operator, f"profile-{number}", 1)
    with CaptureQueriesContext(connection) as queries:
        assert len(spend_summary(operator.account.pk).windows) == 130
    assert len(queries) == 5
    assert refusal(operator.api("PUT", POLICIES, {"period": "day", "limitMicros": 1})) == (429, "limit_exceeded")


@pytest.mark.parametrize(
    ("typed", "outcome"),
    [
        ("$ 5", 5_000_000),
        (" .5 ", 500_000),
        ("005", 5_000_000),
        ("0.000001", 1),
        ("1000000", 10**12),
        ("1,5", "Use a point for decimals"),
        ("0.1234567", "at most six decimal places"),
        ("-5", "cannot be negative"),
        ("0", "from $0.000001 to $1,000,000.00"),
        ("1000000.000001", "from $0.000001 to $1,000,000.00"),
        ("NaN", "Enter a number"),
        ("", "required"),
    ],
)
def test_the_panel_takes_a_limit_as_people_type_it(operator, typed, outcome):
    form = {"owner": "", "period": "month", "limit_micros": typed, "warn_percent": "75 %"}
    answer = operator.http.post("/dashboard/spend/limit/add", data=form)
    saved = [(one["limitMicros"], one["warnPercent"]) for one in operator.data("GET", POLICIES)["policies"]]
    if isinstance(outcome, int):
        assert (answer.status_code, saved) == (200, [(outcome, 75)])
    else:
        assert (answer.status_code, saved) == (422, [])
        assert all(kept in answer.text for kept in (outcome, 'value="75 %"', '"month" selected', typed))
