"""Alerts from their cause to a receiver, through a real server, beat and worker."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.apps import apps
from django.utils import timezone
from playwright.sync_api import expect
from standardwebhooks.webhooks import Webhook, WebhookVerificationError

from accounts.alerts import Alert
from accounts.members import staff_set
from accounts.outbox import publish
from budgets.alerts.models import Channel, Delivery
from tests.support.browser import inspect, sign_in
from tests.support.clients import Agent
from tests.support.server import eventually


def add_channel(operator, type="webhook", **fields):
    return operator.data("POST", "/alert-channels", {"type": type, "name": "On call", **fields})


def fire(operator, summary="Run nightly repeats the same tool call.", kind="run.loop"):
    publish(operator.account.pk, [Alert(kind=kind, key=summary, summary=summary, path="/dashboard/runs")])


def finished(operator, count=1):
    """The deliveries, once all have ended. A retry is made due at once."""

    def check():
        log = operator.data("GET", "/alert-deliveries")["deliveries"]
        for one in log:
            if one["state"] == "pending" and one["attempts"] and one["attempts"][-1]["elapsedMs"] is not None:
                waiting = Delivery.objects.filter(message_id=one["id"], attempt_count=len(one["attempts"]))
                waiting.update(due_at=timezone.now())
        return len(log) == count and all(one["state"] != "pending" for one in log) and log

    return eventually(check, seconds=60)


def test_a_warning_crossed_from_several_processes_is_one_event_delivered_by_retry(operator, server, receiver):
    receiver.statuses += [500, 503]
    secret = add_channel(operator, url=receiver.url, kinds=["policy.warning"])["signingSecret"]
    operator.data("PUT", "/model-spend/policies", {"period": "day", "limitMicros": 1_000_000})
    key = operator.agent().key

    def spend(number):
        agent = Agent([operator.url, server.url][number % 2], key, f"caller-{number}")
        held = agent.preflight(task_ref=f"run-{number}", task_ceiling_usd=0.5, unit="usd", estimated_units=90_000)
        agent.record(task_ref=f"run-{number}", reservation_id=held["reservation_id"])

    with ThreadPoolExecutor(10) as pool:
        list(pool.map(spend, range(10)))

    (delivery,) = finished(operator)
    assert [one["kind"] for one in operator.data("GET", "/alerts")["alerts"]].count("policy.warning") == 1
    assert (delivery["state"], [one["status"] for one in delivery["attempts"]]) == ("delivered", [500, 503, 200])
    assert [one.headers["webhook-id"] for one in receiver.received] == [delivery["id"]] * 3
    last = receiver.received[-1]
    assert Webhook(secret).verify(last.body, last.headers)["type"] == "policy.warning"
    with pytest.raises(WebhookVerificationError):
        Webhook(secret).verify(last.body + b" ", last.headers)
    page = operator.http.get("/dashboard/alerts").text
    assert all(f"HTTP {status}" in page for status in (500, 503, 200))


def test_users_text_stays_text_in_slack_and_in_an_email_header(operator, receiver, receivers):
    add_channel(operator, "slack", url=receiver.url)
    add_channel(operator, "email", email="ops@example.com")
    fire(operator, "Run <!channel> & @all [a](b) é\r\nBcc: other@example.com =?utf-8?q?hidden?=")
    assert [one["state"] for one in finished(operator, 2)] == ["delivered"] * 2
    slack = receiver.received[0].json
    assert slack["text"].startswith("Run &lt;!channel&gt; &amp; @\u200ball [a]\u200b(b) é Bcc:")
    assert slack["text"].endswith(f"\n{operator.url}/dashboard/runs")
    assert slack["mrkdwn"] is False
    mail = receivers[1].received[-1]
    assert (receivers[1].recipients, mail["Bcc"]) == (["ops@example.com"], None)
    assert mail["Subject"].replace("\u200b", "").endswith("é Bcc: other@example.com =?utf-8?q?hidden?=")


def test_a_url_and_a_signing_secret_are_kept_nowhere_in_the_clear(operator, receiver, alerting_server):
    url, channel = (
        f"{receiver.origin}/marker-one?token=marker-one",
        add_channel(operator, url=f"{receiver.url}/marker-0"),
    )
    changed = operator.data("PATCH", f"/alert-channels/{channel['id']}", {"url": url})
    refused = operator.http.post("/dashboard/alerts/new/slack", data={"name": "x", "url": url})
    assert refused.status_code == 422
    receiver.statuses += [307]
    operator.data("POST", f"/alert-channels/{channel['id']}/test")
    assert finished(operator)[0]["state"] == "failed"
    fire(operator)
    assert finished(operator, 2)[0]["state"] == "delivered"
    assert [one.path for one in receiver.received] == ["/marker-one?token=marker-one"] * 2
    Webhook(changed["signingSecret"]).verify(receiver.received[1].body, receiver.received[1].headers)

    staff_set(actor="test", email=operator.member.email, is_staff=True)
    paths = [f"/admin/alerts/channel/{channel['id']}/change/", f"/dashboard/alerts/channels/{channel['id']}/edit"]
    paths += [f"/admin/alerts/delivery/{Delivery.objects.last().pk}/change/", "/admin/alerts/delivery/"]
    paths += [f"/dashboard/{one}" for one in ("alerts", "audit", "api/v1/alert-channels", "api/v1/alert-deliveries")]
    pages = [operator.http.get(path).raise_for_status().text for path in paths]
    tables = [*apps.get_app_config("alerts").get_models(), *apps.get_app_config("accounts").get_models()]
    rows = [list(model.objects.values()) for model in tables]
    sealed = bytes(Channel.objects.get(pk=channel["id"]).ciphertext)
    seen = str([pages, rows, sealed, refused.text, alerting_server.output(), [one.body for one in receiver.received]])
    for secret in ("marker-one", "marker-0", channel["signingSecret"][6:], changed["signingSecret"][6:]):
        assert secret not in seen


def test_an_operator_adds_a_channel_and_sees_a_test_arrive(page, operator, receiver):
    fire(operator)
    sign_in(page, operator, "/dashboard/alerts")
    expect(page.get_by_text("Run nightly repeats")).to_be_visible()
    page.get_by_role("button", name="Add webhook").click()
    page.get_by_label("Name").fill("On call")
    page.get_by_label("URL").fill("hooks")
    page.get_by_role("button", name="Add channel").click()
    expect(page.get_by_text("Enter the whole URL")).to_be_visible()
    inspect(page, "alerts-form")
    page.get_by_label("URL").fill(receiver.url)
    page.get_by_role("button", name="Add channel").click()
    secret = page.locator("dialog code").inner_text()
    page.get_by_role("button", name="Done").click()
    page.get_by_role("button", name="Send a test").click()
    expect(page.get_by_text("HTTP 200")).to_be_visible()
    assert Webhook(secret).verify(receiver.received[0].body, receiver.received[0].headers)["type"] == "alerts.test"
    inspect(page, "alerts")
