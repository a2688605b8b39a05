from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.forms import BaseForm
from django.http import HttpResponse
from django.urls import reverse
from pydantic.alias_generators import to_snake

from accounts.errors import InvalidRequest, Problem
from accounts.http import MemberRequest, go_to, problems_on


def acting(request: MemberRequest) -> dict[str, Any]:
    """The arguments with which every service says who is changing whose account."""
    return {"account_id": request.account.pk, "actor": request.user}


def opened_generation(request: MemberRequest) -> int:
    """The generation that the page showed, which every action's URL carries."""
    typed = request.GET.get("generation", "")
    if not (typed.isascii() and typed.isdecimal() and len(typed) < 10):
        raise InvalidRequest("This link is incomplete. Reload the page.")
    return int(typed)


@contextmanager
def refusals_on(form: BaseForm) -> Iterator[None]:
    """As `problems_on`, for services that name a field as the JSON routes do."""
    with problems_on(form):
        try:
            yield
        except Problem as problem:
            problem.field = problem.field and to_snake(problem.field)
            raise


def back_to_page(request: MemberRequest, message: str) -> HttpResponse:
    return go_to(request, reverse("models"), message)
