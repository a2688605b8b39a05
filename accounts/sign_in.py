"""Our settings for django-allauth, which does the signing in and its throttling."""

from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.account.forms import LoginForm
from allauth.account.utils import perform_login
from allauth.core import ratelimit
from django.contrib.auth import logout
from django.db import transaction
from django.http import HttpRequest, HttpResponse

from accounts.errors import LimitExceeded, Unauthorized
from accounts.members import member_audit
from accounts.models import Member
from accounts.two_factor.forms import CodeForm
from accounts.two_factor.services import two_factor_is_on

# The digest of the invitation that someone opened before leaving for the OIDC issuer.
INVITATION_IN_SESSION = "invitation"
THROTTLED = "too_many_login_attempts"


class Adapter(DefaultAccountAdapter):  # type: ignore[misc]
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def add_message(self, request: HttpRequest, level: int, template: str = "", *args: Any, **kwargs: Any) -> None:
        # The next page already shows that someone signed in or out.
        if "/logged_" not in template:
            super().add_message(request, level, template, *args, **kwargs)

    def set_password(self, user: Member, password: str) -> None:
        with transaction.atomic():
            super().set_password(user, password)
            member_audit(user, user, "member.password_changed")


def sign_in_as(request: HttpRequest, member: Member, next_url: str | None = None) -> HttpResponse:
    """For someone whom a link or the OIDC issuer vouches for. It still asks for their code, if they use one."""
    logout(request)
    response: HttpResponse = perform_login(request, member, redirect_url=next_url)
    return response


def script_sign_in(request: HttpRequest, *, email: str, password: str, code: str | None) -> None:
    """Goes through the sign-in pages' own forms, so that both count toward the same limits."""
    form = LoginForm({"login": email, "password": password}, request=request)
    if not ratelimit.consume(request, action="login") or form.has_error("__all__", THROTTLED):
        raise _too_many_attempts()
    if not form.is_valid() or not form.user.is_active:
        raise Unauthorized("The email address or the password is wrong.", code="authentication_failed")
    if two_factor_is_on(form.user):
        _require_code(form.user, code)
    Adapter(request).login(request, form.user)


def _require_code(member: Member, code: str | None) -> None:
    if not code:
        raise Unauthorized("Also send code: from your authenticator app, or a recovery code.", code="code_required")
    form = CodeForm({"code": code}, user=member)
    if form.has_error("code", THROTTLED):
        raise _too_many_attempts()
    if not form.is_valid():
        raise Unauthorized("The code is wrong, or has been used.", code="authentication_failed")


def _too_many_attempts() -> LimitExceeded:
    return LimitExceeded("Too many sign-in attempts. Try again in five minutes.", code="rate_limited")
