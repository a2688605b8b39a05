from typing import Any

from django.apps import AppConfig
from django.conf import settings
from django.core import checks

from catalog.providers import PROVIDERS


def check_provider_origins(**kwargs: Any) -> list[checks.Error]:
    """A misspelt id would send keys straight to the provider instead of through the operator's proxy."""
    known = [provider.id for provider in PROVIDERS.values() if provider.origin]
    return [
        checks.Error(
            f"AGENTBILL_PROVIDER_ORIGINS names {name!r}, which is not a provider with an origin to replace.",
            hint=f"Use one of: {', '.join(known)}.",
            id="catalog.E001",
        )
        for name in settings.PROVIDER_ORIGINS
        if name not in known
    ]


class CatalogConfig(AppConfig):
    name = "catalog"

    def ready(self) -> None:
        checks.register(check_provider_origins)
