from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET, require_POST

from accounts.http import MemberRequest, render_form, submitted
from models_app import profiles
from models_app.history import revision_history
from models_app.inputs import RepricedProfile, wire
from models_app.repricing import repricing_apply, repricing_preview
from models_app.selectors import profile_get
from models_app.views.common import acting, back_to_page, opened_generation, refusals_on

DIALOGS = "models_app/profile_dialogs.html"


def activate(request: MemberRequest, profile_id: str) -> HttpResponse:
    profile, form = profile_get(request.account.pk, profile_id), forms.Form(submitted(request))
    if form.is_valid():
        with refusals_on(form):
            profiles.profile_set_active(**_target(request, profile_id), active=True)
            return back_to_page(request, f"Activated {profile.revision.display_name}.")
    return render_form(request, f"{DIALOGS}#activate", form, profile=profile)


@require_POST
def disable(request: MemberRequest, profile_id: str) -> HttpResponse:
    profile = profiles.profile_set_active(**_target(request, profile_id), active=False)
    return back_to_page(request, f"Disabled {profile.revision.display_name}.")


def delete(request: MemberRequest, profile_id: str) -> HttpResponse:
    profile, form = profile_get(request.account.pk, profile_id), forms.Form(submitted(request))
    if form.is_valid():
        with refusals_on(form):
            profiles.profile_delete(**_target(request, profile_id))
            return back_to_page(request, f"Deleted {profile.revision.display_name}.")
    return render_form(request, f"{DIALOGS}#delete", form, profile=profile)


@require_GET
def history(request: MemberRequest, profile_id: str) -> HttpResponse:
    profile = profile_get(request.account.pk, profile_id)
    return render(request, f"{DIALOGS}#history", {"profile": profile, "history": revision_history(profile)})


class RepriceForm(forms.Form):
    chosen = forms.MultipleChoiceField(
        error_messages={
            "required": "Choose at least one profile.",
            "invalid_choice": "A profile or its catalog price changed meanwhile. Review the list again.",
        }
    )


def reprice(request: MemberRequest) -> HttpResponse:
    # A checkbox's value names the profile as it was shown and the price that it was shown with.
    rows = {
        f"{profile.slug} {profile.generation} {review.price_digest}": (profile, review)
        for profile, review in repricing_preview(request.account.pk)
    }
    form = RepriceForm(
        submitted(request), initial={"chosen": [key for key, row in rows.items() if not row[1].is_override]}
    )
    form.fields["chosen"].choices = [(key, key) for key in rows]  # type: ignore[attr-defined]
    if form.is_valid():
        chosen = [
            RepricedProfile(**wire(profile_id=p.slug, expected_generation=p.generation, price_digest=r.price_digest))
            for p, r in map(rows.__getitem__, form.cleaned_data["chosen"])
        ]
        with refusals_on(form):
            count = len(repricing_apply(**acting(request), chosen=chosen))
            return back_to_page(request, f"Repriced {count} profile{'s' if count > 1 else ''}.")
    return render_form(request, f"{DIALOGS}#reprice", form, rows=rows)


def _target(request: MemberRequest, profile_id: str) -> dict[str, Any]:
    return {**acting(request), "profile_id": profile_id, "generation": opened_generation(request)}
