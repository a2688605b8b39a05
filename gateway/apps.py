from typing import Any

from django.apps import AppConfig


class GatewayConfig(AppConfig):
    name = "gateway"

    def ready(self) -> None:
        from accounts.keys import key_revoked

        key_revoked.connect(_end_leases)


def _end_leases(key: Any, **kwargs: Any) -> None:
    # Imported late, so that commands and workers start without the relay's libraries.
    from gateway.leases import end_leases_of

    end_leases_of(key)
