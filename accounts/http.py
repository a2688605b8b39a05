"""Small pieces that the dashboard's views share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.contrib import messages
from django.forms import BaseForm
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django_htmx.http import HttpResponseClientRedirect
from django_htmx.middleware import HtmxDetails

from accounts.errors import Problem
from accounts.models import Account, Member


class MemberRequest(HttpRequest):
    """A request that `MembersOnlyMiddleware` has let into the dashboard."""

    user: Member
    account: Account
    htmx: HtmxDetails


def submitted(request: HttpRequest) -> Any:
    """The data to bind a form to, or None when the form is only being opened."""
    return request.POST if request.method == "POST" else None


@contextmanager
def problems_on(form: BaseForm) -> Iterator[None]:
    """Shows a service's refusal on the form, beside the field that it names."""
    try:
        yield
    except Problem as problem:
        form.add_error(problem.field if problem.field in form.fields else None, str(problem))


def render_form(request: HttpRequest, template: str, form: BaseForm, **context: Any) -> HttpResponse:
    return render(request, template, {"form": form, **context}, status=422 if form.errors else 200)


def render_live(request: MemberRequest, template: str, context: dict[str, Any]) -> HttpResponse:
    """The whole page, or only its `live` partial when that part refreshes itself or is filtered."""
    return render(request, f"{template}#live" if request.htmx.target == "live" else template, context)


def go_to(request: MemberRequest, url: str, message: str = "") -> HttpResponse:
    """Loads `url` as a whole page, from a dialog too, and announces `message` there."""
    if message:
        messages.success(request, message)
    return HttpResponseClientRedirect(url) if request.htmx else HttpResponseRedirect(url)
