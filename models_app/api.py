"""JSON routes for providers, credentials, profiles, the catalog and connection checks."""

from typing import Annotated, Any

from ninja import Body, Query
from pydantic import Field
from pydantic.alias_generators import to_camel

from accounts.errors import InvalidRequest
from accounts.http import MemberRequest
from accounts.json_api import Envelope, envelope, json_router
from catalog.providers import PROVIDERS
from models_app import catalogs, credentials, inputs, present, profiles, repricing, selectors, shapes
from models_app.checks.jobs import check_and_wait
from models_app.history import revision_history
from models_app.validation import profile_validate
from models_app.views.common import acting

router = json_router(tags=["Models"])

CREDENTIAL = "/provider-credentials/{credential_id}"
PROFILE = "/agent-model-profiles/{profile_id}"
Answer = dict[str, Any]


@router.get("/model-providers", response=Envelope[shapes.Providers])
def provider_list(request: MemberRequest) -> Answer:
    return envelope({"providers": [provider.to_json() for provider in PROVIDERS.values()]})


@router.get("/provider-credentials", response=Envelope[shapes.Credentials])
def credential_list(request: MemberRequest) -> Answer:
    return envelope({"credentials": [present.credential(row) for row in selectors.credential_list(request.account.pk)]})


@router.post("/provider-credentials", response=Envelope[shapes.Credential])
def credential_create(request: MemberRequest, body: inputs.NewCredential) -> Answer:
    """The key is write-only: no route gives it back."""
    created = credentials.credential_create(**acting(request), **body.model_dump(exclude={"secret_reference"}))
    return envelope(present.credential(created))


@router.put(f"{CREDENTIAL}/rotate", response=Envelope[shapes.Credential])
def credential_rotate(request: MemberRequest, credential_id: str, body: inputs.Rotation) -> Answer:
    target = _target(request, body, credential_id=credential_id)
    return envelope(present.credential(credentials.credential_rotate(**target, api_key=body.api_key)))


@router.patch(CREDENTIAL, response=Envelope[shapes.Credential])
def credential_rename(request: MemberRequest, credential_id: str, body: inputs.Renaming) -> Answer:
    target = _target(request, body, credential_id=credential_id)
    return envelope(present.credential(credentials.credential_rename(**target, label=body.label)))


@router.post(f"{CREDENTIAL}/disable", response=Envelope[shapes.Credential])
def credential_disable(request: MemberRequest, credential_id: str, body: inputs.Versioned) -> Answer:
    target = _target(request, body, credential_id=credential_id)
    return envelope(present.credential(credentials.credential_set_active(**target, active=False)))


@router.post(f"{CREDENTIAL}/activate", response=Envelope[shapes.Credential])
def credential_activate(request: MemberRequest, credential_id: str, body: inputs.Versioned) -> Answer:
    target = _target(request, body, credential_id=credential_id)
    return envelope(present.credential(credentials.credential_set_active(**target, active=True)))


@router.post(f"{CREDENTIAL}/revoke", response=Envelope[shapes.Credential])
def credential_revoke(request: MemberRequest, credential_id: str, body: inputs.Versioned) -> Answer:
    """Erases the stored key for good. Profiles that use it stop working."""
    target = _target(request, body, credential_id=credential_id)
    return envelope(present.credential(credentials.credential_revoke(**target)))


@router.delete(CREDENTIAL, response=Envelope[shapes.Deleted])
def credential_delete(request: MemberRequest, credential_id: str, body: inputs.Versioned) -> Answer:
    """409 while a profile uses it."""
    credentials.credential_delete(**_target(request, body, credential_id=credential_id))
    return envelope({"deleted": True})


@router.get("/agent-model-profiles", response=Envelope[shapes.Profiles])
def profile_list(request: MemberRequest) -> Answer:
    return envelope({"profiles": [present.profile(*pair) for pair in repricing.reviewed_profiles(request.account.pk)]})


@router.post("/agent-model-profiles", response=Envelope[shapes.Profile])
def profile_create(request: MemberRequest, body: inputs.NewProfile) -> Answer:
    return envelope(present.profile(profiles.profile_create(**acting(request), fields=body)))


@router.post("/agent-model-profiles/validate", response=Envelope[shapes.Validation])
def validate(
    request: MemberRequest,
    body: Body[Annotated[inputs.CreateToValidate | inputs.UpdateToValidate, Field(discriminator="action")]],
) -> Answer:
    """Says what a save would do. It saves nothing, and does not use up a verificationRef."""
    found = profile_validate(request.account.pk, body)
    return envelope(present.validation(found, action=body.action, profile_id=body.profile_id))


@router.patch(PROFILE, response=Envelope[shapes.Profile])
def profile_update(request: MemberRequest, profile_id: str, body: inputs.ProfileUpdate) -> Answer:
    """Adds a revision. What is left out stays as it is."""
    return envelope(present.profile(profiles.profile_update(**acting(request), profile_id=profile_id, fields=body)))


@router.post(f"{PROFILE}/activate", response=Envelope[shapes.Profile])
def profile_activate(request: MemberRequest, profile_id: str, body: inputs.Versioned) -> Answer:
    target = _target(request, body, profile_id=profile_id)
    return envelope(present.profile(profiles.profile_set_active(**target, active=True)))


@router.post(f"{PROFILE}/disable", response=Envelope[shapes.Profile])
def profile_disable(request: MemberRequest, profile_id: str, body: inputs.Versioned) -> Answer:
    target = _target(request, body, profile_id=profile_id)
    return envelope(present.profile(profiles.profile_set_active(**target, active=False)))


@router.delete(PROFILE, response=Envelope[shapes.Deleted])
def profile_delete(request: MemberRequest, profile_id: str, body: inputs.Versioned) -> Answer:
    profiles.profile_delete(**_target(request, body, profile_id=profile_id))
    return envelope({"deleted": True})


@router.get(f"{PROFILE}/revisions", response=Envelope[shapes.Revisions])
def revision_list(request: MemberRequest, profile_id: str) -> Answer:
    """The latest hundred, newest first, each with its differences from the one before."""
    profile = selectors.profile_get(request.account.pk, profile_id)
    revisions = [
        {**present.revision(profile, revision), "differences": [vars(one) for one in differences]}
        for revision, differences in revision_history(profile)
    ]
    return envelope({"revisions": revisions})


@router.get("/model-repricing", response=Envelope[shapes.RepricingPreview])
def repricing_preview(request: MemberRequest) -> Answer:
    """The profiles whose prices differ from the cached catalog, with the price that each would take."""
    rows = [
        {
            "profile_id": profile.slug,
            "expected_generation": profile.generation,
            "price_digest": review.price_digest,
            "pricing": review.entry and review.entry.pricing.to_json(),
            "pricing_review": present.pricing_review(review),
        }
        for profile, review in repricing.repricing_preview(request.account.pk)
    ]
    return envelope({"profiles": rows})


@router.post("/model-repricing", response=Envelope[shapes.Profiles])
def repricing_apply(request: MemberRequest, body: inputs.Repricing) -> Answer:
    """All or nothing: 409 if a profile or its catalog price changed since the preview."""
    saved = repricing.repricing_apply(**acting(request), chosen=body.profiles)
    return envelope({"profiles": [present.profile(profile) for profile in saved]})


@router.get("/model-catalog", response=Envelope[shapes.CatalogPage])
def catalog_search(request: MemberRequest, query: Query[inputs.CatalogQuery]) -> Answer:
    """Matches `q` word by word, best first. If a source is missing or expired, it waits for the fetch."""
    # Ninja drops what it does not know, and a misspelt filter must not read as no filter.
    if unknown := request.GET.keys() - map(to_camel, inputs.CatalogQuery.model_fields):
        raise InvalidRequest(f"{min(unknown)[:100]}: not a parameter of this route.")
    options = query.model_dump(include={"cursor", "limit", "capability"})
    page = catalogs.catalog_search(
        request.account.pk, query.provider, query.credential_id, wait=True, query=query.q, **options
    )
    return envelope(page.to_json(), page.next_cursor)


@router.post("/model-catalog/refresh", response=Envelope[shapes.CatalogRefresh])
def catalog_refresh(request: MemberRequest, body: inputs.CatalogTarget) -> Answer:
    """Skips the cache, once in 30 seconds for each provider and credential."""
    page = catalogs.catalog_refresh_and_wait(request.account.pk, body.provider, body.credential_id)
    return envelope({"entry_count": page.total, "freshness": page.freshness.to_json()})


@router.post("/model-connection/verify", response=Envelope[shapes.CheckResult])
def connection_verify(request: MemberRequest, body: inputs.CheckRequest) -> Answer:
    """Waits for the result. The inference and tool-call checks spend a few tokens."""
    return envelope(present.check_result(check_and_wait(**acting(request), request=body)))


def _target(request: MemberRequest, body: inputs.Versioned, **ids: str) -> dict[str, Any]:
    return {**acting(request), **ids, "generation": body.expected_generation}
