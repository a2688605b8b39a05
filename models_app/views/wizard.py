"""Opens the wizard, moves it between steps, and searches the catalog for it."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_GET, require_POST

from accounts.errors import LimitExceeded, Problem
from accounts.http import MemberRequest, render_form
from catalog.selectors import MAX_QUERY_LENGTH
from catalog.sources import PUBLIC, freshness
from models_app import catalogs
from models_app.selectors import credential_list, profile_get
from models_app.views.common import back_to_page, refusals_on
from models_app.wizard.draft import CONNECT, MODEL, PROVIDER, REVIEW, SAVE, Draft, Offer
from models_app.wizard.forms import ConnectForm, ModelForm, ProviderForm, ReviewForm, StepForm
from models_app.wizard.prices import price_summary
from models_app.wizard.saving import SaveForm

STEPS: dict[int, tuple[str, str, type[StepForm]]] = {
    PROVIDER: ("Provider", "provider", ProviderForm),
    CONNECT: ("Connect", "connect", ConnectForm),
    MODEL: ("Model", "model", ModelForm),
    REVIEW: ("Review", "review", ReviewForm),
    SAVE: ("Verify and save", "save", SaveForm),
}
RESULTS_SHOWN = 25


@require_GET
def create(request: MemberRequest) -> HttpResponse:
    return _show(request, Draft.blank(request.account.pk))


@require_GET
def duplicate(request: MemberRequest, profile_id: str) -> HttpResponse:
    return _show(request, Draft.of(profile_get(request.account.pk, profile_id), duplicate=True))


@require_GET
def edit(request: MemberRequest, profile_id: str) -> HttpResponse:
    draft = Draft.of(profile_get(request.account.pk, profile_id), duplicate=False)
    return _show(request, draft, notice=_offer_catalog_price(draft) if "catalog-price" in request.GET else "")


def _offer_catalog_price(draft: Draft) -> str:
    """Fills in the catalog's price, or says why the saved one stays."""
    if (entry := draft.entry()) and entry.pricing.is_known:
        draft.fill_prices(Offer(entry.pricing, entry.provenance.to_json()))
        return ""
    (public,) = freshness([PUBLIC]).sources
    if public.copy is None:
        return f"The catalog cannot be read ({public.error or 'it is not loaded yet'}). The saved price is kept."
    return "The catalog has no current price for this model. The saved price is kept."


@require_POST
@sensitive_post_parameters("api_key")
def step(request: MemberRequest) -> HttpResponse:
    draft, action = Draft.unsign(request.account.pk, request.POST.get("draft", "")), request.POST.get("action")
    if draft.step > CONNECT and not credential_list(draft.account_id).filter(pk=draft.credential_id).exists():
        draft.step = CONNECT
        return _show(request, draft, notice="The key that you chose has been deleted. Choose another.")
    try:
        form = STEPS[draft.step][2](draft, request.POST)
    except Problem as problem:
        # Something that the settings rely on changed elsewhere.
        draft.step = min(draft.step, REVIEW)
        return _show(request, draft, notice=str(problem))
    form.remember()
    if action in ("back", "show"):
        draft.step = max(PROVIDER, draft.step - (action == "back"))
        return _show(request, draft)
    if isinstance(form, ReviewForm):
        form = ReviewForm.of(draft, request.POST.get("model", ""))
        if action == "prices":
            return render(request, "models_app/wizard/prices.html", _context(draft, form))
    if form.is_valid():
        with refusals_on(form):
            if not isinstance(form, SaveForm):
                form.advance(request.user)
                draft.step += 1
            elif action == "verify":
                form.verify(request.user)
            else:
                return back_to_page(request, f"Saved {form.save(request.user).revision.display_name}.")
    response = _show(request, draft, form if form.errors else None)
    if isinstance(form, ConnectForm):
        # It may have added a key to the list behind the dialog.
        response["HX-Trigger"] = "changed"
    return response


def _show(request: MemberRequest, draft: Draft, form: StepForm | None = None, notice: str = "") -> HttpResponse:
    _, template, form_class = STEPS[draft.step]
    form = form or form_class(draft)
    return render_form(request, f"models_app/wizard/{template}.html", form, notice=notice, **_context(draft, form))


def _context(draft: Draft, form: StepForm) -> dict[str, Any]:
    context: dict[str, Any] = {"draft": draft, "steps": [title for title, *_ in STEPS.values()]}
    if draft.step == MODEL and draft.provider.has_catalog:
        chosen = form["choice"].value()
        context["chosen"] = chosen and catalogs.entry_for(draft.credential(), chosen)
        context |= _results(draft.account_id, draft.provider_id, draft.credential_id, form["search"].value() or "")
    elif draft.step == REVIEW:
        remembered = ReviewForm.of(draft)
        remembered.is_valid()
        context["prices"] = price_summary(draft, remembered.cleaned_data)
    if draft.step >= REVIEW:
        context |= {"entry": draft.entry(), "credential": draft.credential()}
    return context


def catalog(request: MemberRequest) -> HttpResponse:
    """The combobox's results. A POST forces a refresh first. Neither waits for the network."""
    target = request.account.pk, request.GET.get("provider", ""), request.GET.get("key", "")
    refused = ""
    if request.method == "POST":
        try:
            catalogs.catalog_refresh(*target)
        except LimitExceeded as problem:
            refused = str(problem)
    context = _results(*target, request.POST.get("search") or request.GET.get("search", ""))
    return render(request, "models_app/wizard/results.html", {**context, "refused": refused})


def _results(account_id: int, provider_id: str, credential_id: str, typed: str) -> dict[str, Any]:
    query = typed.strip()[:MAX_QUERY_LENGTH]
    page = catalogs.catalog_search(account_id, provider_id, credential_id, wait=False, query=query, limit=RESULTS_SHOWN)
    return {"page": page, "query": query, "no_worker": catalogs.is_stalled(page.freshness) and catalogs.NO_WORKER}
