"""OpenAI's Chat Completions, which most providers speak."""

from typing import Any

from catalog.providers import CHAT
from gateway.body import Body
from gateway.families.base import Family, Meter
from gateway.usage import Usage, openai_usage
from models_app.routes import Route

MAX_CHOICES = 128


class ChatMeter(Meter):
    running: Usage | None = None

    def event(self, event: dict[str, Any]) -> None:
        choices = [choice for choice in event.get("choices") or [] if type(choice) is dict]
        self.has_failed |= bool(event.get("error"))
        self.has_output = self.has_output or any(map(_has_output, choices))
        if type(report := event.get("usage")) is dict:
            # Gemini repeats a running total on every chunk, and so does a chunk that ends one choice of several.
            self.running = openai_usage(report, "prompt_tokens", "completion_tokens")
            is_last = not choices or "cost" in report or self.has_failed
            self.usage = self.running if is_last else None

    def done(self) -> None:
        super().done()
        self.usage = self.running

    def void(self) -> None:
        super().void()
        self.running = None

    def whole(self, answer: dict[str, Any]) -> None:
        self.event(answer)
        self.done()


def _has_output(choice: dict[str, Any]) -> bool:
    said = choice.get("delta") or choice.get("message")
    return type(said) is dict and any(value for name, value in said.items() if name != "role")


class Chat(Family):
    mode = CHAT
    conversation = "messages"
    preamble = ("tools", "functions")
    hosted_fields = ("web_search_options", "search_parameters")
    cap_fields = ("max_tokens", "max_completion_tokens")
    meter = ChatMeter

    def choices(self, body: Body) -> int:
        return body.count("n", MAX_CHOICES) or 1

    def set_cap(self, body: Body, route: Route, cap: int) -> None:
        super().set_cap(body, route, cap)
        if body.fields.get("stream"):
            body.fields["stream_options"] = body.object("stream_options") | {"include_usage": True}
        # OpenRouter's thinking budget has to stay below the cap.
        reasoning = body.value("reasoning")
        if type(reasoning) is dict and type(budget := reasoning.get("max_tokens")) is int and budget >= cap:
            body.fields["reasoning"] = reasoning | {"max_tokens": cap * 3 // 4}
