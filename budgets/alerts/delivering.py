"""A worker's attempts at a channel's deliveries. A crash can repeat a message, under the same id, but never lose it."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from accounts.clock import MILLISECOND
from budgets.alerts.channels import TEST
from budgets.alerts.dispatch import CLAIM
from budgets.alerts.models import Attempt, Channel, Delivery
from budgets.alerts.selectors import deliveries_due
from budgets.alerts.senders import Outcome, send

RETRY_SECONDS = (2, 10, 60, 300, 1800, 2 * 3600, 6 * 3600, 16 * 3600)


def channel_deliver(channel_id: str) -> None:
    while attempt := _begin(channel_id):
        outcome = send(attempt.delivery)
        _end(attempt, outcome)
        if not outcome.succeeded:
            # The thread is free for other jobs until the next dispatch.
            break
    Channel.objects.filter(pk=channel_id).update(busy_until=timezone.now())


@transaction.atomic
def _begin(channel_id: str) -> Attempt | None:
    until = timezone.now() + CLAIM
    # This locks the channel's row, so two workers never take the same delivery.
    Channel.objects.filter(pk=channel_id).update(busy_until=until)
    delivery = deliveries_due().filter(channel=channel_id).select_related("channel__account").order_by("due_at").first()
    if delivery is None:
        return None
    delivery.attempt_count += 1
    delivery.due_at = until
    delivery.save(update_fields=["attempt_count", "due_at"])
    return delivery.attempts.create()


@transaction.atomic
def _end(attempt: Attempt, outcome: Outcome) -> None:
    delivery, now = attempt.delivery, timezone.now()
    Attempt.objects.filter(pk=attempt.pk).update(
        succeeded=outcome.succeeded,
        status=outcome.status,
        result=outcome.result,
        elapsed_ms=max(0, (now - attempt.started_at) // MILLISECOND),
    )
    row = Delivery.objects.filter(pk=delivery.pk)
    # A worker that was taken for lost does not overrule a later attempt, unless it got through.
    latest = row.filter(attempt_count=delivery.attempt_count, state=Delivery.State.PENDING)
    if outcome.succeeded:
        row.update(state=Delivery.State.DELIVERED)
    elif delivery.kind == TEST or delivery.attempt_count > len(RETRY_SECONDS):
        latest.update(state=Delivery.State.FAILED)
    else:
        seconds = max(RETRY_SECONDS[delivery.attempt_count - 1], outcome.retry_after_seconds)
        latest.update(due_at=now + timedelta(seconds=seconds))
