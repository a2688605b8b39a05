from collections.abc import Callable
from functools import partial
from typing import Any

from django import forms
from django.http import HttpResponse
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST

from accounts.http import MemberRequest, render_form, submitted
from models_app import credentials
from models_app.forms import CredentialForm, RenameForm, RotateForm
from models_app.selectors import credential_get
from models_app.views.common import acting, back_to_page, opened_generation, refusals_on

DIALOGS = "models_app/credential_dialogs.html"


@sensitive_post_parameters("api_key")
def create(request: MemberRequest) -> HttpResponse:
    form = CredentialForm(submitted(request))
    if form.is_valid():
        with refusals_on(form):
            credential = credentials.credential_create(**acting(request), **form.cleaned_data)
            return back_to_page(request, f"Saved {credential}.")
    return render_form(request, f"{DIALOGS}#create", form)


@sensitive_post_parameters("api_key")
def rotate(request: MemberRequest, credential_id: str) -> HttpResponse:
    return _dialog(request, credential_id, "rotate", RotateForm, credentials.credential_rotate)


def rename(request: MemberRequest, credential_id: str) -> HttpResponse:
    return _dialog(request, credential_id, "rename", RenameForm, credentials.credential_rename)


def disable(request: MemberRequest, credential_id: str) -> HttpResponse:
    service = partial(credentials.credential_set_active, active=False)
    return _dialog(request, credential_id, "disable", forms.Form, service)


@require_POST
def activate(request: MemberRequest, credential_id: str) -> HttpResponse:
    credential = credentials.credential_set_active(**_target(request, credential_id), active=True)
    return back_to_page(request, f"Activated {credential}.")


def revoke(request: MemberRequest, credential_id: str) -> HttpResponse:
    return _dialog(request, credential_id, "revoke", forms.Form, credentials.credential_revoke)


def delete(request: MemberRequest, credential_id: str) -> HttpResponse:
    return _dialog(request, credential_id, "delete", forms.Form, credentials.credential_delete)


def _dialog(
    request: MemberRequest, credential_id: str, verb: str, form_class: type[forms.Form], service: Callable[..., Any]
) -> HttpResponse:
    credential = credential_get(request.account.pk, credential_id)
    form = form_class(submitted(request), initial={"label": credential.label})
    if form.is_valid():
        with refusals_on(form):
            service(**_target(request, credential_id), **form.cleaned_data)
            return back_to_page(request, f"{verb.capitalize()}d {credential}.")
    return render_form(request, f"{DIALOGS}#{verb}", form, credential=credential)


def _target(request: MemberRequest, credential_id: str) -> dict[str, Any]:
    return {**acting(request), "credential_id": credential_id, "generation": opened_generation(request)}
