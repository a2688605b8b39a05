"""A check's life around its requests: references, deadlines, lost messages and booking. Here the test is the worker."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial

import pytest
from django.db import connection
from django.db.models import F
from django.test import override_settings

from catalog import outbound
from catalog.prices import Tokens
from models_app.checks.jobs import check_follow, check_run, check_start, checks_sweep
from models_app.inputs import CheckRequest
from models_app.jobs import MAX_WAITERS
from models_app.models import Check
from models_app.signals import check_billed
from tests.models_app.conftest import beside_the_tests
from tests.models_app.helpers import PROFILES, VERIFY, audited, generation, listed, refusal, rotate
from tests.support.fixtures import signed_in
from tests.support.models import edit_profile, make_credential, make_profile, profile_input
from tests.support.postgres import free_port
from tests.support.server import eventually


def start(operator, **request):
    return check_start(account_id=operator.account.pk, actor=operator.member, request=CheckRequest(**request))


def run(operator, **request):
    check = start(operator, **request)
    check_run(check.pk)
    return check_follow(check.account_id, check.pk)


def age(check, **time):
    Check.objects.filter(pk=check.pk).update(**{at: F(at) - timedelta(**time) for at in ("created_at", "woken_at")})


@pytest.fixture
def bills():
    sent = []

    def note(signal, sender, **facts):
        assert connection.in_atomic_block
        sent.append(facts)

    check_billed.connect(note)
    yield sent
    check_billed.disconnect(note)


@pytest.fixture
def checked(operator):
    """A credential, and the fields of a save that matches a draft check of it."""
    credential = make_credential(operator)
    check = run(operator, credentialId=credential["id"], model="gpt-sim")
    return credential, {"model": "gpt-sim", "verificationRef": check.verification_ref}, check


def test_a_drafts_result_is_kept_by_the_one_save_that_matches_it(operator, stranger, checked):
    credential, fields, _ = checked
    assert operator.data("GET", PROFILES) == {"profiles": []}
    assert "lastVerification" not in make_profile(stranger, **fields)
    body = profile_input(credential, **fields)
    assert operator.data("POST", f"{PROFILES}/validate", {"action": "create", **body})["verificationAttachable"]
    assert operator.api("POST", PROFILES, body | {"profileId": "validate"}).status_code == 400

    profile = make_profile(operator, credential, **fields)
    assert profile["lastVerification"]["outcome"] == "verified"
    assert profile["lastVerification"]["revisionId"] == profile["activeRevisionId"]
    assert "lastVerification" not in edit_profile(operator, profile, **fields)


@pytest.mark.parametrize("change", ["model", "mode", "credential", "key version", "age"])
def test_a_save_that_differs_from_the_draft_succeeds_unverified_and_uses_the_reference_up(operator, checked, change):
    credential, fields, check = checked
    if change == "key version":
        rotate(operator, credential, "sk-another")
    if change == "age":
        age(check, minutes=15)
    other = {"model": {"model": "gpt-sim-mini"}, "mode": {"apiMode": "responses"}}.get(change, {})
    assert "lastVerification" not in make_profile(
        operator, None if change == "credential" else credential, **fields | other
    )
    assert "lastVerification" not in make_profile(operator, credential, **fields)


def test_what_a_check_cost_is_announced_once_however_often_the_worker_is_woken(operator, simulator, bills):
    profile = make_profile(operator, model="gpt-sim")
    simulator.always(input_tokens=10, output_tokens=2)
    check = start(operator, profileId=profile["id"])
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(check_run, [check.pk] * 3))
    facts = {"account_id": operator.account.pk, "check_id": check.pk, "provider": "openai", "model": "gpt-sim"}
    assert bills == [facts | {"profile_id": profile["id"], "tokens": Tokens(input=10, output=2), "cost_micros": 60}]
    assert len(simulator.model_calls) == 1


def test_a_refusal_is_free_a_missing_usage_is_not_and_an_unknown_price_is_not_zero(operator, simulator, bills):
    profile = make_profile(operator, model="gpt-sim")
    simulator.next(status=429)
    run(operator, profileId=profile["id"])
    assert not bills
    simulator.next(report_usage=False)
    assert run(operator, profileId=profile["id"]).estimated_cost_micros is None
    assert bills[0]["tokens"] is None
    assert bills[0]["cost_micros"] >= simulator.bill_micros > 0
    run(operator, credentialId=make_credential(operator, "opencode-go")["id"], model="sim-coder")
    assert (bills[1]["profile_id"], bills[1]["cost_micros"]) == (None, None)


def test_a_check_whose_profile_is_deleted_meanwhile_is_still_booked(operator, simulator, bills):
    profile = make_profile(operator, model="gpt-sim")
    simulator.next(stall=True)
    check = start(operator, profileId=profile["id"])
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(check_run, check.pk)
        eventually(lambda: simulator.model_calls)
        assert check_follow(check.account_id, check.pk).steps[0]["outcome"] == "verified"
        operator.data("DELETE", f"{PROFILES}/{profile['id']}", generation(profile))
        again = make_profile(operator, profileId=profile["id"])
        simulator.release()
        running.result()
    assert bills[0]["cost_micros"] > 0
    assert "lastVerification" not in listed(operator, again)


def test_a_slow_result_never_replaces_a_newer_one(operator, simulator):
    profile = make_profile(operator, model="gpt-sim")
    slow = start(operator, profileId=profile["id"])
    run(operator, profileId=profile["id"])
    simulator.next(status=404)
    check_run(slow.pk)
    assert check_follow(slow.account_id, slow.pk).outcome == "failed"
    assert listed(operator, profile)["lastVerification"]["outcome"] == "verified"


def test_one_deadline_covers_the_whole_check(operator, simulator):
    simulator.always(stall=True)
    credential = make_credential(operator)
    with override_settings(CHECK_DEADLINE_SECONDS=4):
        check = run(operator, credentialId=credential["id"], model="gpt-sim", checks={"tools": True})
    assert [step.get("error_category") for step in check.steps[2:]] == ["timeout"] * 3
    assert (check.outcome, len(simulator.model_calls)) == ("limited", 1)


def test_an_upstream_that_resolves_to_a_private_address_is_never_contacted(operator, monkeypatch):
    monkeypatch.setattr(outbound, "stream", partial(outbound.stream, resolver=lambda host, port: ["127.0.0.1"]))
    custom = make_credential(operator, "custom")
    check = run(operator, credentialId=custom["id"], model="m", customUpstreamUrl="https://llm.example.com/v1/chat")
    assert (check.outcome, check.steps[3]["error_category"]) == ("failed", "forbidden_host")


def test_a_key_that_is_disabled_while_its_check_waits_is_never_sent(operator, simulator):
    credential = make_credential(operator)
    check = start(operator, credentialId=credential["id"], model="gpt-sim")
    operator.data("POST", f"/provider-credentials/{credential['id']}/disable", generation(credential))
    check_run(check.pk)
    assert check_follow(check.account_id, check.pk).outcome == "not_tested"
    assert not [request for request in simulator.requests if request.key]


def test_a_check_whose_worker_died_ends_and_is_booked_at_its_most(operator, bills):
    check = start(operator, profileId=make_profile(operator)["id"])
    Check.objects.filter(pk=check.pk).update(state="running")
    age(check, minutes=1)
    checks_sweep()
    assert "worker stopped" in check_follow(check.account_id, check.pk).steps[0]["message"]
    assert bills[-1]["cost_micros"] > 16 * 15
    age(check, hours=1)
    checks_sweep()
    assert not Check.objects.filter(pk=check.pk).exists()


def test_with_worker_and_broker_down_a_check_says_so_and_waiting_requests_are_bounded(
    start_server, tmp_path, new_owner
):
    settings = {"AGENTBILL_CHECK_DEADLINE_SECONDS": 12, "CELERY_BROKER_URL": f"redis://127.0.0.1:{free_port()}"}
    server = start_server("--no-jobs", **beside_the_tests(tmp_path), **settings)
    operators = [signed_in(server.url, new_owner()) for _ in range(2)]
    credentials = [make_credential(operator) for operator in operators]

    def verify(n):
        return operators[n % 2].api("POST", VERIFY, {"credentialId": credentials[n % 2]["id"]})

    with ThreadPoolExecutor(12) as pool:
        answers = sorted(pool.map(verify, range(12)), key=lambda response: response.status_code)
    assert [refusal(response) for response in answers[MAX_WAITERS:]] == [(429, "limit_exceeded")] * 4
    result = answers[0].json()["data"]
    assert (result["outcome"], result["checks"][0]["errorCategory"]) == ("limited", "timeout")
    assert "No background worker" in result["checks"][0]["message"]
    assert "lastVerification" not in listed(operators[0], credentials[0])
    assert audited(operators[0], "model_connection.verified")


def test_a_paused_account_sends_no_paid_check(operator, bills):
    profile = make_profile(operator)
    queued = start(operator, profileId=profile["id"])
    operator.data("POST", "/account/pause")
    check_run(queued.pk)
    assert "paused" in check_follow(queued.account_id, queued.pk).steps[0]["message"]
    refused = operator.api("POST", VERIFY, {"profileId": profile["id"]})
    assert (refused.status_code, "paused" in refused.text, bills) == (400, True, [])
    assert not start(operator, profileId=profile["id"], checks={"inference": False}).inference
