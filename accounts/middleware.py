"""Who may reach the dashboard, and the rules for a change made through its JSON routes."""

import logging
from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import DisallowedHost
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse
from django.middleware.csrf import CsrfViewMiddleware
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.utils.deprecation import MiddlewareMixin

from accounts.errors import (
    Forbidden,
    InvalidRequest,
    NotFound,
    Problem,
    Unauthorized,
    Unavailable,
    UnsupportedMediaType,
)
from accounts.http import MemberRequest, go_to
from accounts.json_api import API_PREFIX, problem_response
from accounts.json_input import MAX_BODY_BYTES, storable, too_large
from accounts.models import Account

logger = logging.getLogger(__name__)

SESSION_PATH = f"{API_PREFIX}session"
OWNERS_PATHS = ("/dashboard/team/", f"{API_PREFIX}team/")
READING = ("GET", "HEAD", "OPTIONS")


def refuse(request: HttpRequest, problem: Problem) -> HttpResponse:
    if request.path.startswith(API_PREFIX):
        return problem_response(problem)
    return HttpResponse(render_to_string("problem.html", {"message": str(problem)}), status=problem.status)


class RequestCheckMiddleware(MiddlewareMixin):
    """Refuses what no view should see, and gives the errors of all views one shape."""

    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        try:
            request.get_host()
        except DisallowedHost:
            message = "This host name is not allowed. Set AGENTBILL_PUBLIC_URL to the address that you use."
            return refuse(request, Forbidden(message, code="forbidden_host"))
        if int(request.META.get("CONTENT_LENGTH") or 0) > MAX_BODY_BYTES:
            return refuse(request, too_large())
        for name, values in [("path", [request.path]), *request.GET.lists()]:
            if any("\x00" in value for value in values):
                return refuse(request, InvalidRequest(f"{storable(name)}: contains NUL."))
            if len(values) > 1 and request.path.startswith(API_PREFIX):
                return refuse(request, InvalidRequest(f"{storable(name)}: given more than once."))
        return None

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, OperationalError | InterfaceError):
            logger.error("The database is unavailable: %s", error)
            error = Unavailable("The database is unavailable. Try again in a moment.")
        return refuse(request, error) if isinstance(error, Problem) else None

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        if request.path.startswith(API_PREFIX) and not response["Content-Type"].startswith("application/json"):
            if response.status_code in (404, 405):
                response = problem_response(NotFound(f"There is no route {request.method} {request.path}."))
            elif response.status_code == 500:
                response = problem_response(Problem("Something went wrong on the server.", code="internal_error"))
                response.status_code = 500
        response.headers.setdefault("Cache-Control", "no-store")
        return response


class MembersOnlyMiddleware(MiddlewareMixin):
    """Everything under /dashboard needs a signed-in member, and sees that member's account only."""

    def process_view(self, request: MemberRequest, view: Callable[..., Any], *args: Any) -> HttpResponse | None:
        try:
            if request.path.startswith(API_PREFIX):
                self._admit_script(request)
            elif request.path.startswith("/dashboard/"):
                return self._admit_person(request)
        except Problem as problem:
            return refuse(request, problem)
        return None

    def _enter_account(self, request: MemberRequest, account: Account) -> None:
        """The one rule for roles. A member's own sign-in settings are under /accounts, out of its reach."""
        if request.path.startswith(OWNERS_PATHS) and not request.user.is_owner:
            raise Forbidden("Only an owner can manage the team.", code="forbidden_role")
        if not (request.user.can_change or request.method in READING or request.path == SESSION_PATH):
            raise Forbidden("A viewer cannot change anything. Ask an owner for another role.", code="forbidden_role")
        request.account = account

    def _admit_person(self, request: MemberRequest) -> HttpResponse | None:
        if request.user.is_anonymous:
            came_from = request.htmx.current_url_abs_path or request.get_full_path()
            return go_to(request, redirect_to_login(came_from).url)
        if request.user.account is None:
            return redirect("admin:index")
        self._enter_account(request, request.user.account)
        return None

    def _admit_script(self, request: MemberRequest) -> None:
        signing_in = request.path == SESSION_PATH and request.method == "POST"
        if not signing_in:
            if request.user.is_anonymous:
                raise Unauthorized(f"Sign in first: POST {SESSION_PATH}.", code="session_ended")
            if request.user.account is None:
                raise Forbidden("This staff user belongs to no account.")
            self._enter_account(request, request.user.account)
        if request.method in READING:
            return
        origin = request.headers.get("Origin")
        if origin is None and not signing_in:
            raise Forbidden(f"A change needs the header Origin: {settings.PUBLIC_URL}", code="origin_required")
        if origin not in (None, settings.PUBLIC_URL, f"{request.scheme}://{request.get_host()}"):
            raise Forbidden(f"Origin must be {settings.PUBLIC_URL}", code="forbidden_origin")
        if request.content_type != "application/json":
            raise UnsupportedMediaType("A change needs the header Content-Type: application/json")
        if not signing_in and CsrfViewMiddleware(self.get_response).process_view(request, _protected, (), {}):
            raise Forbidden(f"x-csrf-token must be the csrfToken of GET {SESSION_PATH}.", code="csrf_failed")


def _protected(request: HttpRequest) -> HttpResponse:
    """Stands in for the view, because Ninja marks its own as exempt from the CSRF check."""
    raise NotImplementedError
