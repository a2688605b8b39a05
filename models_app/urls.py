from django.urls import path

from models_app import proposals
from models_app.views import checks, credentials, page, profiles, wizard

CREDENTIAL, PROFILE = "models/credentials/<credential_id>", "models/profiles/<profile_id>"

urlpatterns = [
    path("models", page.models, name="models"),
    path("models/credentials/new", credentials.create, name="models.credential_create"),
    path(f"{CREDENTIAL}/verify", checks.verify_credential, name="models.credential_verify"),
    path(f"{CREDENTIAL}/rotate", credentials.rotate, name="models.credential_rotate"),
    path(f"{CREDENTIAL}/rename", credentials.rename, name="models.credential_rename"),
    path(f"{CREDENTIAL}/disable", credentials.disable, name="models.credential_disable"),
    path(f"{CREDENTIAL}/activate", credentials.activate, name="models.credential_activate"),
    path(f"{CREDENTIAL}/revoke", credentials.revoke, name="models.credential_revoke"),
    path(f"{CREDENTIAL}/delete", credentials.delete, name="models.credential_delete"),
    path("models/profiles/new", wizard.create, name="models.profile_create"),
    path(f"{PROFILE}/edit", wizard.edit, name="models.profile_edit"),
    path(f"{PROFILE}/duplicate", wizard.duplicate, name="models.profile_duplicate"),
    path(f"{PROFILE}/verify", checks.verify_profile, name="models.profile_verify"),
    path(f"{PROFILE}/history", profiles.history, name="models.profile_history"),
    path(f"{PROFILE}/activate", profiles.activate, name="models.profile_activate"),
    path(f"{PROFILE}/disable", profiles.disable, name="models.profile_disable"),
    path(f"{PROFILE}/delete", profiles.delete, name="models.profile_delete"),
    path("models/reprice", profiles.reprice, name="models.reprice"),
    path("models/wizard", wizard.step, name="models.wizard"),
    path("models/catalog", wizard.catalog, name="models.catalog"),
    path("models/checks/<check_id>", checks.progress, name="models.check"),
    path("inbox/proposals/<proposal_id>/approve", proposals.decide, {"approve": True}, name="inbox.proposal_approve"),
    path("inbox/proposals/<proposal_id>/deny", proposals.decide, {"approve": False}, name="inbox.proposal_deny"),
]
