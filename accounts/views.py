from datetime import timedelta
from typing import Any

from django.contrib.auth import login
from django.contrib.auth.views import PasswordResetConfirmView
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse, reverse_lazy
from django.utils import timezone
from django.views.decorators.http import require_GET

from accounts import keys, members
from accounts.audit import audit_list
from accounts.errors import NotFound
from accounts.forms import FirstOwnerForm, KeyForm
from accounts.http import MemberRequest, go_to, problems_on, render_form, render_live, submitted
from accounts.sign_in import sign_in_as


def setup(request: HttpRequest, token: str) -> HttpResponse:
    if not members.first_owner_link_is_valid(token):
        raise NotFound("This set-up link has been used or is incomplete.")
    form = FirstOwnerForm(submitted(request))
    if form.is_valid():
        with problems_on(form):
            login(request, members.first_owner_create(**form.cleaned_data))
            return redirect("home")
    return render_form(request, "accounts/setup.html", form)


class Recover(PasswordResetConfirmView):
    template_name = "accounts/recover.html"
    success_url = reverse_lazy("home")

    @transaction.atomic
    def form_valid(self, form: Any) -> HttpResponse:
        members.member_audit(form.user, form.user, "member.password_changed")
        super().form_valid(form)
        return sign_in_as(self.request, form.user)


@require_GET
def key_list(request: MemberRequest) -> HttpResponse:
    return render_live(request, "accounts/keys.html", {"keys": keys.key_list(account=request.account)})


def key_create(request: MemberRequest) -> HttpResponse:
    form = KeyForm(submitted(request), initial={"default_profile_id": request.GET.get("profile")})
    if not form.is_valid():
        return render_form(request, "accounts/key_dialogs.html#create", form)
    days = form.cleaned_data.pop("expires_in_days")
    expires_at = timezone.now() + timedelta(days=days) if days else None
    _, secret = keys.key_create(account=request.account, actor=request.user, expires_at=expires_at, **form.cleaned_data)
    response = render(request, "accounts/key_dialogs.html#created", {"secret": secret})
    response["HX-Trigger"] = "changed"
    return response


def key_revoke(request: MemberRequest, key_id: str) -> HttpResponse:
    if request.method == "POST":
        key = keys.key_revoke(account=request.account, actor=request.user, key_id=key_id)
        return go_to(request, reverse("keys"), f"Revoked {key.label}.")
    key = keys.key_get(account=request.account, key_id=key_id)
    return render(request, "accounts/key_dialogs.html#revoke", {"key": key})


@require_GET
def audit(request: MemberRequest) -> HttpResponse:
    events = audit_list(account=request.account, cursor=request.GET.get("cursor"))
    return render(request, "accounts/audit.html", {"events": events})
