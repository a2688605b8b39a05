"""Finds the entry of OpenRouter's list that describes a provider's model id."""

import re
from collections.abc import Iterable

from catalog.parsing import Model
from catalog.providers import Provider

VERSION_DOT = re.compile(r"(?<=[0-9])\.(?=[0-9])")
# Not the short form -0613: such snapshots are old, and were priced apart from the model they are named after.
SNAPSHOT = re.compile(r"-([0-9]{8}|[0-9]{4}-[0-9]{2}-[0-9]{2}|latest)$")


class Matcher:
    def __init__(self, provider: Provider, public: Iterable[Model]) -> None:
        self._prefix = provider.model_id_prefix
        # The provider's share of the list, under the ids that it probably uses.
        self.own: dict[str, Model] = {}
        self._aliases: dict[str, Model] = {}
        # None where two ids look alike, since a guess could be the wrong price.
        self._loosely: dict[str, Model | None] = {}
        if provider.catalog_strategy == "openrouter":
            self.own = {model.id: model for model in public}
            return
        for model in public:
            vendor, _, name = model.id.partition("/")
            if vendor.removeprefix("~") != provider.openrouter_vendor or not name or ":" in name:
                continue
            if vendor.startswith("~"):
                self._aliases[name] = model
            else:
                self.own[name] = model
                self._loosely[_loose(name)] = None if _loose(name) in self._loosely else model

    def match(self, model_id: str) -> Model | None:
        name = model_id.removeprefix(self._prefix)
        if exact := self.own.get(name) or self._aliases.get(name):
            return exact
        loose = _loose(name)
        return self._loosely[loose] if loose in self._loosely else self._loosely.get(SNAPSHOT.sub("", loose))


def _loose(name: str) -> str:
    return VERSION_DOT.sub("-", name.lower())
