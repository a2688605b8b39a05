from collections.abc import Iterable
from hashlib import sha256

from msgspec.structs import asdict

from accounts.alerts import Alert
from accounts.models import OutboxEvent


def publish(account_id: int, alerts: Iterable[Alert]) -> None:
    """Call it inside the transaction of the cause. A worker delivers them later; repeats are dropped here."""
    events = [
        OutboxEvent(account_id=account_id, **asdict(alert) | {"key": sha256(alert.key.encode()).hexdigest()})
        for alert in alerts
    ]
    OutboxEvent.objects.bulk_create(events, ignore_conflicts=True)
