"""Our settings for django-allauth, which does the signing in and its throttling."""

from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.account.forms import LoginForm
from allauth.core import ratelimit
from django.db import transaction
from django.http import HttpRequest

from accounts.errors import LimitExceeded, Unauthorized
from accounts.members import member_audit
from accounts.models import Member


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


def script_sign_in(request: HttpRequest, *, email: str, password: str) -> None:
    """Goes through the sign-in page's own form, so that both count toward the same limits."""
    form = LoginForm({"login": email, "password": password}, request=request)
    if not ratelimit.consume(request, action="login") or form.has_error("__all__", "too_many_login_attempts"):
        raise LimitExceeded("Too many sign-in attempts. Try again in five minutes.", code="rate_limited")
    if not form.is_valid():
        raise Unauthorized("The email address or the password is wrong.", code="authentication_failed")
    form.login(request)
