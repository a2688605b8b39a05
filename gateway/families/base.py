from collections.abc import Callable
from typing import Any

from accounts.errors import InvalidInput, Problem
from gateway.body import Body, encode
from gateway.tools import ToolFilter
from gateway.usage import Usage
from models_app.routes import Route

STANDARD_TIERS = (None, "auto", "default", "standard", "standard_only", "flex")

# Fields that change the price or the route, each with the test for a harmless value.
HARMLESS: dict[str, Callable[[Any], bool]] = {
    "service_tier": lambda tier: tier in STANDARD_TIERS,
    "speed": lambda speed: speed == "standard",
    "inference_geo": lambda region: region == "global",
    "modalities": lambda kinds: kinds == ["text"],
    "best_of": lambda tries: tries == 1,
    "reasoning": lambda reasoning: type(reasoning) is not dict or reasoning.get("mode") in (None, "standard"),
    "extra_body": lambda extra: b"cached_content" not in encode(extra) and b"service_tier" not in encode(extra),
    **dict.fromkeys(("models", "fallbacks", "route", "preset", "plugins", "background"), lambda value: False),
    **dict.fromkeys(("audio", "prediction", "cached_content", "api_key", "api_base", "base_url"), lambda value: False),
}
ERROR_TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
}


def error_type(status: int) -> str:
    return ERROR_TYPES.get(status, "invalid_request_error" if status < 500 else "api_error")


class Meter:
    """Follows one answer, an event at a time. A whole body counts as one event."""

    def __init__(self) -> None:
        # Only a final report, never the opening or running figures of a stream.
        self.usage: Usage | None = None
        self.has_output = False
        self.has_failed = False
        self.is_done = False

    def event(self, event: dict[str, Any]) -> None:
        raise NotImplementedError

    def whole(self, answer: dict[str, Any]) -> None:
        raise NotImplementedError

    def done(self) -> None:
        """The stream's last event has come."""
        self.is_done = True

    def void(self) -> None:
        """Part of the answer could not be read, so only a later report can settle it."""
        self.usage, self.has_output = None, True


class Family:
    mode: str
    conversation: str
    # Fields that stand before the conversation in the prompt.
    preamble: tuple[str, ...]
    # Fields that make the provider run and bill a tool.
    hosted_fields: tuple[str, ...]
    cap_fields: tuple[str, ...]
    forwarded_headers: tuple[bytes, ...] = ()
    # Where the provider counts a prompt for free, after the upstream URL, and the fields that it takes there.
    count_path = ""
    count_fields: tuple[str, ...] = ()
    # How those hosted tools' names start whose whole cost shows in the usage report.
    metered_tools: tuple[str, ...] = ()
    meter: type[Meter]

    def refuse_price_changes(self, body: Body) -> None:
        for name in HARMLESS.keys() & body.fields.keys():
            if body.fields[name] and not HARMLESS[name](body.value(name)):
                message = f"{name}: this would change the call's price or route, so it cannot be bounded. Leave it out."
                raise InvalidInput(message, field=name, code="unbounded_field")

    def asked_output(self, body: Body) -> int | None:
        return min(filter(None, (body.count(name) for name in self.cap_fields)), default=None)

    def choices(self, body: Body) -> int:
        return 1

    def drop_hosted(self, body: Body, tools: ToolFilter) -> None:
        for name in self.hosted_fields:
            if body.fields.get(name) not in (None, []) and not tools.keeps_hosted(name):
                del body.fields[name]

    def limit_searches(self, body: Body, searches: int) -> None:
        """Tells the provider how often it may run a hosted tool, where it can be told."""

    def stored_input(self, body: Body) -> tuple[str, bool]:
        """The id of a stored answer that the call continues, and whether it draws on other stored content."""
        return "", False

    def stores_answers(self, body: Body) -> bool:
        return False

    def set_cap(self, body: Body, route: Route, cap: int) -> None:
        for name in self.cap_fields:
            body.fields.pop(name, None)
        body.fields[route.output_cap_field] = cap

    def error_body(self, problem: Problem) -> dict[str, Any]:
        error = {"message": str(problem), "type": error_type(problem.status), "param": problem.field}
        return {"error": {**error, "code": problem.code, **problem.facts}}

    def error_event(self, problem: Problem) -> bytes:
        return b"data: %b\n\n" % encode(self.error_body(problem))
