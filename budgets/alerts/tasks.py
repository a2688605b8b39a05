from celery import shared_task

from budgets.alerts import dispatch
from budgets.alerts.delivering import channel_deliver


@shared_task
def dispatch_alerts() -> None:
    more = True
    while more:
        more = dispatch.events_fan_out()
        for channel_id in dispatch.channels_claim():
            deliver_alerts.apply_async((channel_id,), expires=dispatch.CLAIM.total_seconds())


@shared_task
def deliver_alerts(channel_id: str) -> None:
    channel_deliver(channel_id)


@shared_task
def prune_alerts() -> None:
    dispatch.alerts_prune()
