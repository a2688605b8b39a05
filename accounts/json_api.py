"""What every route under /dashboard/api/v1 shares: strict input, the envelope and the error shape."""

import re
from typing import Annotated, Any, Generic, TypeVar

from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from ninja import NinjaAPI, Router
from ninja.errors import HttpError, ValidationError
from ninja.parser import Parser
from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from accounts.errors import InvalidRequest, NotFound, Problem
from accounts.ids import ID_PATTERN, ID_RULE, MAX_ID_LENGTH
from accounts.json_input import parse_storable_object
from accounts.money import MAX_MICROS

API_PREFIX = "/dashboard/api/v1/"

T = TypeVar("T")


def _check_id(value: str) -> str:
    if not re.match(ID_PATTERN, value):
        raise ValueError(f"Must be {ID_RULE}")
    return value


Id = Annotated[str, Field(min_length=1, max_length=MAX_ID_LENGTH), AfterValidator(_check_id)]
PageSize = Annotated[int, Field(ge=1, le=100)]
Micros = Annotated[int, Field(ge=1, le=MAX_MICROS)]


def json_router(*, tags: list[str]) -> Router:
    """A router that answers in camelCase and leaves out the fields that a view did not give."""
    return Router(tags=tags, by_alias=True, exclude_unset=True)


class Input(BaseModel):
    """A request body: camelCase on the wire, no unknown fields, no coercion."""

    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", strict=True)


class Output(BaseModel):
    """Part of an answer: snake_case in Python, camelCase on the wire."""

    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True)

    @classmethod
    def shaped(cls, data: Any) -> dict[str, Any]:
        """`data` as a route would send it, with no field that is not listed."""
        return cls.model_validate(data).model_dump(mode="json", by_alias=True, exclude_unset=True)


class Envelope(Output, Generic[T]):
    data: T
    truncated: bool = False
    cursor: str | None = None


def envelope(data: Any, cursor: str | None = None) -> dict[str, Any]:
    return {"data": data, "truncated": False, **({"cursor": cursor} if cursor else {})}


def problem_response(problem: Problem) -> HttpResponse:
    return JsonResponse(problem.body(), status=problem.status)


class BodyParser(Parser):
    def parse_body(self, request: HttpRequest) -> dict[str, Any]:
        return parse_storable_object(request.body)


def build_api() -> NinjaAPI:
    # The sign-in, Origin and CSRF rules are in the middleware, so that no route can leave them out.
    api = NinjaAPI(title="AgentBill dashboard API", urls_namespace="api", parser=BodyParser())

    @api.exception_handler(Problem)
    def refused(request: HttpRequest, problem: Problem) -> HttpResponse:
        return problem_response(problem)

    @api.exception_handler(Http404)
    def not_found(request: HttpRequest, error: Http404) -> HttpResponse:
        return problem_response(NotFound("There is no such record."))

    @api.exception_handler(HttpError)
    def unreadable(request: HttpRequest, error: HttpError) -> HttpResponse:
        # Ninja wraps whatever the parser raises.
        cause = error.__cause__
        return problem_response(cause if isinstance(cause, Problem) else InvalidRequest(str(error)))

    @api.exception_handler(ValidationError)
    def invalid(request: HttpRequest, error: ValidationError) -> HttpResponse:
        return problem_response(InvalidRequest(" ".join(describe_issue(issue) for issue in error.errors[:10])))

    return api


def describe_issue(issue: dict[str, Any]) -> str:
    source, *path = issue["loc"]
    # In a body, the first step is the name of the view's argument.
    field = ".".join(map(str, path[1:] if source == "body" else path))[:100] or source
    return f"{field}: {issue['msg'].removeprefix('Value error, ').rstrip('.')}."
