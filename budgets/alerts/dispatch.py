"""Turns new events into deliveries, and hands channels to workers. Any number of workers may do so at once."""

from collections import Counter
from collections.abc import Iterator
from datetime import timedelta

from django.db import transaction
from django.urls import reverse
from django.utils import timezone

from accounts.models import OutboxEvent
from budgets.alerts.models import Channel, Delivery
from budgets.alerts.selectors import deliveries_due

BATCH = 200
# For each channel and each kind, so that a flood of one kind hides no other.
FLOOD_LIMIT, FLOOD_MINUTES = 20, 10
HELD_BACK = "alerts.held_back"
MAX_SUMMARY = 1000
CLAIM = timedelta(seconds=60)
# Longer than any budget's window, since an alert whose event is gone can fire again.
KEPT_FOR = timedelta(days=90)


def oldest_work() -> tuple[object, object] | None:
    """Names the work that has waited longest, if there is any. It reads two small indexes and writes nothing."""
    event = OutboxEvent.objects.filter(is_new=True).order_by("pk").values_list("pk", flat=True).first()
    unclaimed = deliveries_due().filter(channel__busy_until__lte=timezone.now())
    delivery = unclaimed.order_by("due_at").values_list("pk", "attempt_count").first()
    return (event, delivery) if event or delivery else None


@transaction.atomic
def events_fan_out() -> bool:
    """Does one batch, and says whether there may be more."""
    events = list(OutboxEvent.objects.filter(is_new=True).select_for_update().order_by("pk")[:BATCH])
    channels = Channel.objects.filter(account_id__in={event.account_id for event in events})
    for channel in channels.select_for_update().order_by("pk"):
        taken = [event for event in events if event.account_id == channel.account_id and channel.takes(event)]
        Delivery.objects.bulk_create(_deliveries(channel, taken))
    OutboxEvent.objects.filter(pk__in=[event.pk for event in events]).update(is_new=False)
    return len(events) == BATCH


def _deliveries(channel: Channel, events: list[OutboxEvent]) -> Iterator[Delivery]:
    recent = channel.deliveries.filter(created_at__gt=timezone.now() - timedelta(minutes=FLOOD_MINUTES))
    sent = Counter(recent.values_list("kind", flat=True))
    announced = {notice.details["kind"] for notice in recent.filter(kind=HELD_BACK)}
    for event in events:
        if sent[event.kind] < FLOOD_LIMIT:
            sent[event.kind] += 1
            content = {"summary": event.summary[:MAX_SUMMARY], "path": event.path, "details": event.details}
            yield Delivery(channel=channel, event=event, kind=event.kind, **content)
        elif event.kind not in announced:
            announced.add(event.kind)
            summary = (
                f"More than {FLOOD_LIMIT} {event.kind} alerts fired in {FLOOD_MINUTES} minutes. "
                "The rest are listed in the dashboard and are not sent here."
            )
            details = {"kind": event.kind}
            yield Delivery(channel=channel, kind=HELD_BACK, summary=summary, path=reverse("alerts"), details=details)


def channels_claim() -> Iterator[str]:
    """The channels to wake a worker for. If that message is lost, the claim runs out and is made again."""
    now = timezone.now()
    free = Channel.objects.filter(busy_until__lte=now)
    for channel_id in list(free.filter(pk__in=deliveries_due().values("channel")).values_list("pk", flat=True)):
        if free.filter(pk=channel_id).update(busy_until=now + CLAIM):
            yield channel_id


def alerts_prune() -> None:
    cutoff = timezone.now() - KEPT_FOR
    for rows in (Delivery.objects.all(), OutboxEvent.objects.filter(is_new=False)):
        while old := list(rows.filter(created_at__lt=cutoff).order_by("pk").values_list("pk", flat=True)[:BATCH]):
            rows.filter(pk__in=old).delete()
