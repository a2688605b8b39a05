"""Holds a provider to the pinned prices, where it lets us."""

import re
from typing import Any

from accounts.errors import InvalidInput
from catalog.prices import MILLION, Level
from gateway.body import Body

DEARER_ENDPOINT = re.compile(r"/(priority|fast|ultrafast)\b")


def refuse_dearer_endpoints(body: Body) -> None:
    routing = body.object("provider") if "provider" in body.fields else {}
    if DEARER_ENDPOINT.search(str([routing.get("only"), routing.get("order")])):
        message = "provider: a priority endpoint would change the call's price. Leave it out."
        raise InvalidInput(message, field="provider", code="unbounded_field")


def pin_price(body: Body, provider_id: str, level: Level) -> None:
    if provider_id == "openai" and body.fields.get("service_tier") != "flex":
        # Left out, it means the project's own setting, which can be a dearer tier.
        body.fields["service_tier"] = "default"
    elif provider_id == "openrouter":
        routing = body.object("provider")
        asked: dict[str, Any] = routing["max_price"] if type(routing.get("max_price")) is dict else {}
        pinned = {"prompt": level.input / MILLION, "completion": level.output / MILLION}
        lower = {
            name: asked[name] for name in pinned if type(asked.get(name)) in (int, float) and asked[name] < pinned[name]
        }
        body.fields["provider"] = routing | {"max_price": asked | pinned | lower}
