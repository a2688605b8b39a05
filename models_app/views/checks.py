"""Verify, from the lists; and the progress of a check, which the wizard shows too."""

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET, require_POST

from accounts.errors import Problem
from accounts.http import MemberRequest
from models_app.checks.jobs import check_follow, check_start
from models_app.inputs import CheckRequest, wire
from models_app.selectors import credential_get, profile_get
from models_app.views.common import acting


@require_POST
def verify_profile(request: MemberRequest, profile_id: str) -> HttpResponse:
    profile = profile_get(request.account.pk, profile_id)
    tools = {"tools": "tools" in request.POST}
    return _verify(request, profile.revision.display_name, profile_id=profile.slug, checks=tools)


@require_POST
def verify_credential(request: MemberRequest, credential_id: str) -> HttpResponse:
    credential = credential_get(request.account.pk, credential_id)
    return _verify(request, credential.label, credential_id=credential.pk)


def _verify(request: MemberRequest, name: str, **target: object) -> HttpResponse:
    context: dict[str, object] = {"name": name, "is_profile": "profile_id" in target}
    try:
        context["check"] = check_start(**acting(request), request=CheckRequest.model_validate(wire(**target)))
    except Problem as problem:
        context["problem"] = problem
    return render(request, "models_app/check.html#dialog", context, status=422 if "problem" in context else 200)


@require_GET
def progress(request: MemberRequest, check_id: str) -> HttpResponse:
    check = check_follow(request.account.pk, check_id)
    response = render(request, "models_app/check.html#progress", {"check": check})
    if check.is_done:
        response["HX-Trigger-After-Swap"] = "checked, changed"
    return response
