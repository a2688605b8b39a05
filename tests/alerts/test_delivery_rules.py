"""The worker's steps, called here so that each can be lost, repeated or raced."""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial

import pytest
import time_machine
from celery import Celery
from django.db import connection
from django.test import override_settings
from django.utils import timezone

from accounts.alerts import Alert
from accounts.errors import InvalidInput, LimitExceeded
from accounts.keyring import keyring_reencrypt
from accounts.models import OutboxEvent
from accounts.outbox import publish
from agentbill_site.environment import new_keyring
from budgets.alerts import channels, delivering, dispatch
from budgets.alerts.beat import Waker
from catalog import outbound


@pytest.fixture
def channel(owner, receiver):
    with override_settings(PRIVATE_UPSTREAMS=[receiver.origin]):
        yield add(owner, receiver.url)


def add(owner, url):
    fields = {"type": "webhook", "name": "Hook", "kinds": None, "url": url}
    return channels.channel_create(account_id=owner.account_id, actor=owner, **fields)[0]


def fire(channel, count=1, kind="run.loop"):
    publish(channel.account_id, [Alert(kind=kind, key=str(n), summary=f"Alert {n}", path="/") for n in range(count)])


def fan_out():
    while dispatch.events_fan_out():
        pass


def work():
    fan_out()
    for channel_id in dispatch.channels_claim():
        delivering.channel_deliver(channel_id)


def later(**period):
    return time_machine.travel(timezone.now() + timedelta(**period))


def test_racing_workers_and_repeated_messages_send_each_alert_once(channel, receiver):
    fire(channel, 12)

    def worker(_):
        fan_out()
        delivering.channel_deliver(channel.pk)
        connection.close()

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(worker, range(6)))
    assert sorted(one.json["data"]["summary"] for one in receiver.received) == sorted(f"Alert {n}" for n in range(12))
    assert dispatch.oldest_work() is None


def test_a_lost_message_and_a_worker_that_dies_only_delay_an_alert(channel, receiver):
    fire(channel)
    fan_out()
    assert list(dispatch.channels_claim()) == [channel.pk]
    assert dispatch.oldest_work() is None
    with later(seconds=61):
        assert list(dispatch.channels_claim()) == [channel.pk]
        delivering._begin(channel.pk)
    with later(seconds=125):
        assert dispatch.oldest_work()
        work()
    assert [one.result for one in channel.deliveries.get().attempts.all()] == ["No result recorded.", "HTTP 200"]


def test_retries_back_off_and_end(channel, receiver):
    receiver.statuses += [500] * 20
    fire(channel)
    work()
    for seconds in delivering.RETRY_SECONDS:
        delivery = channel.deliveries.get()
        assert (delivery.due_at - delivery.attempts.last().started_at).total_seconds() >= seconds
        with time_machine.travel(delivery.due_at + timedelta(seconds=1)):
            work()
    assert (channel.deliveries.get().state, len(receiver.received)) == ("failed", 9)


def test_a_flood_is_cut_off_with_one_notice_and_hides_no_other_kind(channel, receiver):
    fire(channel, 500, "step.anomaly")
    fire(channel, 1, "policy.exceeded")
    work()
    kinds = Counter(one.json["type"] for one in receiver.received)
    assert kinds == {"step.anomaly": 20, "alerts.held_back": 1, "policy.exceeded": 1}


def test_tests_are_limited(channel, owner):
    test = partial(channels.channel_test, account_id=owner.account_id, actor=owner, channel_id=channel.pk)
    for _ in range(channels.TESTS_PER_MINUTE):
        test()
    with pytest.raises(LimitExceeded):
        test()


def test_only_old_alerts_are_pruned(channel):
    fire(channel, 2)
    work()
    events = OutboxEvent.objects.filter(account_id=channel.account_id)
    events.filter(summary="Alert 0").update(created_at=timezone.now() - timedelta(days=91))
    dispatch.alerts_prune()
    assert [events.get().summary, channel.deliveries.get().summary] == ["Alert 1"] * 2


def test_the_address_rules_apply_at_save_and_at_connect(channel, owner, receiver, monkeypatch):
    fire(channel)
    with override_settings(PRIVATE_UPSTREAMS=[]):
        for url in (receiver.url, "https://localhost/hook", "https://user:pw@hooks.example.com/"):
            with pytest.raises(InvalidInput):
                add(owner, url)
        named = add(owner, "https://token.hooks.example.com/a?sig=b%2Fc")
        channels.channel_test(account_id=owner.account_id, actor=owner, channel_id=named.pk)
        monkeypatch.setattr(outbound, "stream", partial(outbound.stream, resolver=lambda host, port: ["127.0.0.1"]))
        work()
    assert "AGENTBILL_PRIVATE_UPSTREAMS" in channel.deliveries.get().attempts.get().result
    assert named.deliveries.get().attempts.get().result == "(the receiver's host) resolves to a private address."
    assert (named.target, receiver.received) == ("…example.com", [])


def test_a_channel_moves_to_a_new_keyring_key(owner, receiver):
    old, new = (json.loads(new_keyring())["keys"][0] | {"version": version} for version in (8, 9))

    def keyring(*keys):
        document = json.dumps({"activeVersion": keys[-1]["version"], "keys": keys})
        return override_settings(SECRET_KEYRING_FILE="", SECRET_KEYRING=document, PRIVATE_UPSTREAMS=[receiver.origin])

    with keyring(old):
        channel = add(owner, receiver.url)
    with keyring(new):
        fire(channel)
        work()
    with keyring(old, new):
        list(keyring_reencrypt())
    with keyring(new), later(seconds=3):
        work()
    first, second = channel.deliveries.get().attempts.all()
    assert first.result.startswith("Cannot decrypt")
    assert second.succeeded


def test_beat_is_silent_when_idle_and_slows_down_while_no_worker_runs():
    waker = Waker()
    assert not any(waker.should_wake(None, second) for second in range(1000))
    woken = [second - 1000 for second in range(1000, 4600) if waker.should_wake("same", second)]
    assert (woken[:3], len(woken)) == ([0, 4, 12], 18)
    assert waker.should_wake("other", 4600)


def test_ticks_do_not_pile_up_in_the_folder_broker(tmp_path):
    options = {"broker_transport": "agentbill_site.broker:Transport", "broker_transport_options": {"folder": tmp_path}}
    with Celery(broker="filesystem://localhost", set_as_current=False, changes=options) as app:
        for number in range(5):
            app.send_task("tick")
            app.send_task("job", [number])
    assert len(list(tmp_path.glob("*.msg"))) == 6
