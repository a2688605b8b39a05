from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from budgets.callers import Identity
from budgets.ceiling_api.endpoint import Request, S, validate

Json = dict[str, Any]


class ToolCall(Request):
    """A request whose body is a tool's arguments, so that the HTTP routes' own handlers can serve it."""

    def __init__(self, http: Request, arguments: Json) -> None:
        super().__init__(http.scope, http.receive)
        self.arguments = arguments

    async def body(self, shape: type[S]) -> S:
        return validate(self.arguments, shape)


class Tool(NamedTuple):
    name: str
    description: str
    schema: Json
    run: Callable[[ToolCall, Identity], Awaitable[Json]]
    is_read_only: bool = False
