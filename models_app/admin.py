from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from accounts.support import SupportAdmin, staff_member
from models_app import credentials, profiles
from models_app.models import Check, Credential, Profile, Revision


@admin.register(Credential)
class CredentialAdmin(SupportAdmin):
    list_display = ["label", "account", "provider_id", "status", "key_version", "verification"]
    exclude = Credential.SECRET_FIELDS
    ordering = ["-created_at"]
    search_fields = ["id", "label", "account__name"]
    actions = ["disable"]

    @admin.action(description="Disable the selected credentials")
    def disable(self, request: HttpRequest, selected: QuerySet[Credential]) -> None:
        for row in selected.filter(status=Credential.Status.ACTIVE):
            credentials.credential_set_active(
                account_id=row.account_id,
                actor=staff_member(request),
                credential_id=row.pk,
                generation=row.generation,
                active=False,
            )
            self.message_user(request, f"Disabled {row}.")


@admin.register(Profile)
class ProfileAdmin(SupportAdmin):
    list_display = ["slug", "account", "status", "active_revision__model", "verification"]
    list_select_related = ["account", "active_revision"]
    search_fields = ["slug", "account__name", "active_revision__model"]
    actions = ["disable"]

    @admin.action(description="Disable the selected profiles")
    def disable(self, request: HttpRequest, selected: QuerySet[Profile]) -> None:
        for row in selected.filter(status=Profile.Status.ACTIVE):
            profiles.profile_set_active(
                account_id=row.account_id,
                actor=staff_member(request),
                profile_id=row.slug,
                generation=row.generation,
                active=False,
            )
            self.message_user(request, f"Disabled {row}.")


@admin.register(Revision)
class RevisionAdmin(SupportAdmin):
    list_display = ["profile", "number", "profile__account", "provider_id", "model", "created_by", "created_at"]
    list_select_related = ["profile__account"]
    ordering = ["-created_at"]
    search_fields = ["id", "profile__slug", "profile__account__name", "model"]


@admin.register(Check)
class CheckAdmin(SupportAdmin):
    list_display = ["created_at", "account", "provider_id", "model", "state", "outcome"]
    exclude = ["verification_ref"]
    ordering = ["-created_at"]
    search_fields = ["id", "account__name", "credential_id", "profile_slug", "model"]
