"""A member's own sign-in settings, and the second step of signing in."""

import base64
from typing import Any

from allauth.account.internal.decorators import login_stage_required
from allauth.mfa.adapter import get_adapter
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpResponse
from django.shortcuts import redirect, render

from accounts.http import MemberRequest, render_form, submitted
from accounts.two_factor import services
from accounts.two_factor.forms import CodeForm, TurnOnForm


@login_stage_required(stage="mfa_authenticate", redirect_urlname="account_login")  # type: ignore[untyped-decorator]
def second_step(request: Any) -> Any:
    stage = request._login_stage
    form = CodeForm(submitted(request), user=stage.login.user)
    if form.is_valid():
        form.save()
        return stage.exit()
    return render_form(request, "two_factor/code.html", form, title="Enter your code", submit="Sign in")


@login_required
def settings(request: MemberRequest) -> HttpResponse:
    return render(request, "two_factor/settings.html", {"is_on": services.two_factor_is_on(request.user)})


@login_required
def turn_on(request: MemberRequest) -> HttpResponse:
    if services.two_factor_is_on(request.user):
        return redirect("security")
    form = TurnOnForm(submitted(request), user=request.user)
    if form.is_valid():
        return _show_codes(
            request, services.two_factor_turn_on(member=request.user, secret=form.cleaned_data["secret"])
        )
    if form.has_error("secret"):
        return redirect("security.turn_on")
    secret, adapter = form["secret"].value().strip(), get_adapter()
    picture = adapter.build_totp_svg(adapter.build_totp_url(request.user, secret))
    qr_code = base64.b64encode(picture.encode()).decode()
    return render_form(request, "two_factor/turn_on.html", form, secret=secret, qr_code=qr_code)


@login_required
def turn_off(request: MemberRequest) -> HttpResponse:
    form = CodeForm(submitted(request), user=request.user)
    if form.is_valid():
        services.two_factor_turn_off(actor=request.user, member=request.user)
        messages.success(request, "Two-factor sign-in is off.")
        return redirect("security")
    return render_form(request, "two_factor/code.html", form, title="Turn off two-factor sign-in", submit="Turn off")


@login_required
def replace_codes(request: MemberRequest) -> HttpResponse:
    form = CodeForm(submitted(request), user=request.user)
    if form.is_valid():
        return _show_codes(request, services.recovery_codes_replace(member=request.user))
    return render_form(request, "two_factor/code.html", form, title="Replace your recovery codes", submit="Replace")


def _show_codes(request: MemberRequest, codes: list[str]) -> HttpResponse:
    return render(request, "two_factor/recovery_codes.html", {"codes": "\n".join(codes)})
