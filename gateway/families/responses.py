"""OpenAI's Responses."""

from typing import Any

from accounts.errors import Problem
from catalog.providers import RESPONSES
from gateway.body import Body, encode
from gateway.families.base import Family, Meter
from gateway.tools import ToolFilter
from gateway.usage import openai_usage

OPENING = ("response.created", "response.in_progress", "response.queued", "keepalive")
UNFINISHED = ("queued", "in_progress")


class ResponsesMeter(Meter):
    def event(self, event: dict[str, Any]) -> None:
        kind = event.get("type")
        if kind in OPENING:
            return
        if type(response := event.get("response")) is dict:
            self.whole(response)
        elif kind == "error" or event.get("error"):
            self.has_failed = True
        else:
            self.has_output = True

    def whole(self, answer: dict[str, Any]) -> None:
        items = [item for item in answer.get("output") or [] if type(item) is dict]
        self.has_failed |= bool(answer.get("error"))
        self.has_output |= bool(items)
        if type(report := answer.get("usage")) is dict and answer.get("status") not in UNFINISHED:
            self.usage = openai_usage(report, "input_tokens", "output_tokens")
            self.usage.searches = sum(item.get("type") == "web_search_call" for item in items)
            self.usage.was_edited = answer.get("truncation") == "auto"
            self.usage.response_id = str(answer.get("id") or "")[:200]
            self.done()


class Responses(Family):
    mode = RESPONSES
    conversation = "input"
    preamble = ("tools", "instructions")
    # Its only kind of context management is compaction, which is a model call of the provider's own.
    hosted_fields = ("context_management",)
    cap_fields = ("max_output_tokens",)
    count_path = "/input_tokens"
    count_fields = (
        *("model", "input", "instructions", "tools", "tool_choice", "parallel_tool_calls", "reasoning", "text"),
        *("previous_response_id", "conversation", "truncation"),
    )
    metered_tools = ("web_search", "context_management", "tool_search")
    meter = ResponsesMeter

    def drop_hosted(self, body: Body, tools: ToolFilter) -> None:
        # A stored prompt can bring hosted tools along, unseen.
        if body.fields.get("prompt") and "tools" not in body.fields and not tools.allowed.hosted_tools:
            body.fields["tool_choice"] = "none"
        super().drop_hosted(body, tools)

    def limit_searches(self, body: Body, searches: int) -> None:
        body.fields["max_tool_calls"] = min(body.count("max_tool_calls") or searches, searches)

    def stored_input(self, body: Body) -> tuple[str, bool]:
        previous = body.fields.get("previous_response_id")
        return str(previous or ""), bool(body.fields.get("conversation") or body.fields.get("prompt"))

    def stores_answers(self, body: Body) -> bool:
        return body.fields.get("store") is not False

    def error_event(self, problem: Problem) -> bytes:
        error = self.error_body(problem)["error"]
        return b"event: error\ndata: %b\n\n" % encode({**error, "type": "error", "error": error})
