from typing import Any

from django.apps import apps
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import URLPattern, path

from accounts import keys, members
from accounts.forms import AccountForm
from accounts.http import problems_on, render_form, submitted
from accounts.models import Account, ApiKey, AuditEvent, Invitation, Member
from accounts.support import SupportAdmin, staff_member

# Libraries register these with forms that edit without an audit entry.
for model in apps.get_models():
    if model.__module__.startswith(("allauth.", "django.")) and admin.site.is_registered(model):
        admin.site.unregister(model)


def show_recovery_links(request: HttpRequest, people: list[Member]) -> HttpResponse:
    # Shown in the answer itself: a flash message would put the link in a cookie.
    links = {member: members.recovery_link_issue(actor=staff_member(request), member=member) for member in people}
    context = {**admin.site.each_context(request), "title": "Recovery links", "links": links}
    return render(request, "admin/recovery_links.html", context)


@admin.register(Account)
class AccountAdmin(SupportAdmin):
    list_display = ["name", "id", "created_at"]
    list_select_related = False
    search_fields = ["name", "members__email"]

    def get_urls(self) -> list[URLPattern]:
        return [path("create/", self.admin_site.admin_view(self.create), name="account_create"), *super().get_urls()]

    def create(self, request: HttpRequest) -> HttpResponse:
        form = AccountForm(submitted(request))
        if form.is_valid():
            with problems_on(form):
                owner = members.account_create(actor=staff_member(request), **form.cleaned_data)
                return show_recovery_links(request, [owner])
        context: dict[str, Any] = {**self.admin_site.each_context(request), "title": "Create an account"}
        return render_form(request, "admin/account_create.html", form, **context)


@admin.register(Member)
class MemberAdmin(SupportAdmin):
    list_display = ["email", "account", "role", "is_active", "is_staff", "last_login"]
    exclude = ["password"]
    search_fields = ["email", "account__name"]
    actions = ["issue_recovery_link"]

    @admin.action(description="Issue a recovery link")
    def issue_recovery_link(self, request: HttpRequest, selected: QuerySet[Member]) -> HttpResponse:
        return show_recovery_links(request, list(selected))


@admin.register(Invitation)
class InvitationAdmin(SupportAdmin):
    list_display = ["email", "account", "role", "expires_at"]
    exclude = ["digest"]
    search_fields = ["email", "account__name"]


@admin.register(ApiKey)
class ApiKeyAdmin(SupportAdmin):
    list_display = ["label", "hint", "account", "scope", "status", "last_used_at"]
    exclude = ["digest"]
    ordering = ["-created_at"]
    search_fields = ["id", "label", "hint", "account__name", "member__email"]
    actions = ["revoke"]

    @admin.action(description="Revoke the selected keys")
    def revoke(self, request: HttpRequest, selected: QuerySet[ApiKey]) -> None:
        for key in selected:
            keys.key_revoke(account=key.account, actor=staff_member(request), key_id=key.pk)
            self.message_user(request, f"Revoked {key}.")


@admin.register(AuditEvent)
class AuditEventAdmin(SupportAdmin):
    list_display = ["created_at", "account", "actor", "action", "subject_id"]
    search_fields = ["actor", "action", "subject_id", "account__name"]
