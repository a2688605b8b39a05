"""Anthropic's Messages."""

from typing import Any

from msgspec import Raw

from accounts.errors import Problem
from catalog.prices import Tokens
from catalog.providers import MESSAGES
from gateway.body import Body, decode, encode
from gateway.families.base import Family, Meter, error_type
from gateway.parts import part_of
from gateway.tools import ToolFilter
from gateway.usage import SEARCH_RESULT_TOKENS, Usage, count, reported_cost
from models_app.routes import Route

MIN_THINKING_TOKENS = 1024
US_ONLY_PERCENT = 110


class MessagesMeter(Meter):
    def __init__(self) -> None:
        super().__init__()
        self.report: dict[str, Any] = {}
        self.answer_id = ""
        self.was_edited = False

    def event(self, event: dict[str, Any]) -> None:
        kind = event.get("type")
        if kind == "message_start" and type(message := event.get("message")) is dict:
            self._take(message)
        elif kind == "message_delta":
            self.has_output = True
            self._finish(event)
        elif kind == "error":
            self.has_failed = True
        elif kind != "ping":
            self.has_output = True

    def whole(self, answer: dict[str, Any]) -> None:
        self.has_failed = bool(answer.get("error"))
        self.has_output = bool(answer.get("content"))
        self._finish(answer)

    def _take(self, holder: dict[str, Any]) -> None:
        """Counts are cumulative, so each one that is given replaces the one before."""
        if type(report := holder.get("usage")) is dict:
            self.report |= {name: value for name, value in report.items() if value is not None}
        if type(managed := holder.get("context_management")) is dict:
            self.was_edited |= bool(managed.get("applied_edits"))
        self.answer_id = self.answer_id or str(holder.get("id") or "")[:200]

    def _finish(self, holder: dict[str, Any]) -> None:
        self._take(holder)
        if type(holder.get("usage")) is not dict:
            return
        count(holder["usage"], "output_tokens", required=True)
        count(self.report, "input_tokens", required=True)
        # The top-level figures leave out compactions and advisors, which are billed too.
        steps = self.report["iterations"] if type(self.report.get("iterations")) is list else []

        def total(*path: str) -> int:
            return max(sum(count(step, *path) for step in steps), count(self.report, *path))

        hour, short = (total("cache_creation", f"ephemeral_{lifetime}_input_tokens") for lifetime in ("1h", "5m"))
        written = max(total("cache_creation_input_tokens"), hour + short)
        output = total("output_tokens")
        thinking = min(total("output_tokens_details", "thinking_tokens"), output)
        self.usage = Usage(
            tokens=Tokens(
                total("input_tokens"), total("cache_read_input_tokens"), written - hour, hour, output, thinking
            ),
            unsorted_writes=written - hour - short,
            searches=count(self.report, "server_tool_use", "web_search_requests"),
            percent=US_ONLY_PERCENT if self.report.get("inference_geo") == "us" else 100,
            reported_micros=reported_cost(self.report),
            was_edited=self.was_edited or len(steps) > 1,
            response_id=self.answer_id,
        )


def _edit_context(body: Body, keeps: Any) -> None:
    managed = body.object("context_management")
    if type(edits := managed.get("edits")) is list:
        kept = [edit for edit in edits if type(edit) is not dict or keeps(str(edit.get("type")))]
        if len(kept) != len(edits):
            body.set("context_management", managed | {"edits": kept} if kept else None)


class Messages(Family):
    mode = MESSAGES
    conversation = "messages"
    preamble = ("tools", "system")
    hosted_fields = ("mcp_servers", "container", "compaction")
    cap_fields = ("max_tokens",)
    forwarded_headers = (b"anthropic-version", b"anthropic-beta")
    count_path = "/count_tokens"
    count_fields = ("model", "messages", "system", "tools", "tool_choice", "thinking", "output_config", "output_format")
    metered_tools = ("web_search", "web_fetch", "compact", "tool_search")
    meter = MessagesMeter

    def drop_hosted(self, body: Body, tools: ToolFilter) -> None:
        super().drop_hosted(body, tools)
        _edit_context(body, lambda kind: kind.startswith("clear_") or tools.keeps_hosted(kind[:100]))

    def limit_searches(self, body: Body, searches: int) -> None:
        tools = body.items("tools")
        hosted = [at for at, raw in enumerate(tools) if part_of(raw).kind.startswith(("web_search_", "web_fetch_"))]
        for at in hosted:
            tool = decode(tools[at])
            limits = {"max_uses": max(searches // len(hosted), 1)}
            if tool["type"].startswith("web_fetch_"):
                limits["max_content_tokens"] = SEARCH_RESULT_TOKENS
            asked = {name: tool[name] for name in limits if type(tool.get(name)) is int and tool[name] < limits[name]}
            tools[at] = Raw(encode(tool | limits | asked))

    def stored_input(self, body: Body) -> tuple[str, bool]:
        return str(body.object("thread").get("previous_message_id") or ""), False

    def stores_answers(self, body: Body) -> bool:
        return "thread" in body.fields

    def set_cap(self, body: Body, route: Route, cap: int) -> None:
        was_lowered = cap != self.asked_output(body)
        super().set_cap(body, route, cap)
        # A thinking budget has to stay below the cap, and has a minimum of its own.
        thinking = body.object("thinking")
        if was_lowered and type(budget := thinking.get("budget_tokens")) is int and budget >= cap:
            if cap > MIN_THINKING_TOKENS:
                body.fields["thinking"] = thinking | {"budget_tokens": max(cap * 3 // 4, MIN_THINKING_TOKENS)}
            else:
                del body.fields["thinking"]
                _edit_context(body, lambda kind: not kind.startswith("clear_thinking"))
                body.drop("thinking")

    def error_body(self, problem: Problem) -> dict[str, Any]:
        error = {"type": error_type(problem.status), "message": str(problem), "code": problem.code, **problem.facts}
        return {"type": "error", "error": error}

    def error_event(self, problem: Problem) -> bytes:
        return b"event: error\n" + super().error_event(problem)
