from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from accounts.errors import NotFound
from accounts.models import OutboxEvent
from budgets.alerts.models import Channel, Delivery

LATE_AFTER = timedelta(minutes=2)


def channel_list(account_id: int) -> QuerySet[Channel]:
    return Channel.objects.filter(account_id=account_id).order_by("created_at")


def channel_get(account_id: int, channel_id: str, *, lock: bool = False) -> Channel:
    channels = channel_list(account_id)
    if channel := (channels.select_for_update() if lock else channels).filter(pk=channel_id).first():
        return channel
    raise NotFound("There is no such channel.")


def event_list(account_id: int) -> QuerySet[OutboxEvent]:
    return OutboxEvent.objects.filter(account_id=account_id).prefetch_related("deliveries__channel")


def delivery_list(account_id: int) -> QuerySet[Delivery]:
    deliveries = Delivery.objects.filter(channel__account_id=account_id)
    return deliveries.select_related("channel").prefetch_related("attempts")


def deliveries_due() -> QuerySet[Delivery]:
    return Delivery.objects.filter(state=Delivery.State.PENDING, due_at__lte=timezone.now())


def delivery_is_late(account_id: int) -> bool:
    """Whether something has waited so long that no worker can be running."""
    cutoff, channels = timezone.now() - LATE_AFTER, channel_list(account_id)
    return deliveries_due().filter(
        channel__in=channels, due_at__lt=cutoff, channel__busy_until__lt=cutoff
    ).exists() or (channels.exists() and event_list(account_id).filter(is_new=True, created_at__lt=cutoff).exists())
