"""The catalog as credentials and profiles see it. Nothing is cached yet, so every price is the operator's own."""

from typing import Any

from catalog.providers import Provider
from models_app.models import Credential

Entry = Any


class CachedPrices:
    def entry(self, provider: Provider, model: str) -> Any:
        return None

    def retrieved_at(self, provider: Provider) -> int | None:
        return None


def entry_for(credential: Credential, model: str) -> Any:
    return CachedPrices().entry(credential.provider, model)


def listing_forget(credential: Credential) -> None:
    pass
