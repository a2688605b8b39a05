"""The base of every page in the support admin."""

from typing import Any, ClassVar

from django.contrib import admin
from django.http import HttpRequest

from accounts.models import Member


class SupportAdmin(admin.ModelAdmin[Any]):
    """Reads across accounts and edits nothing. A change is an action that calls a service, which audits it."""

    show_full_result_count = False
    list_select_related: ClassVar[Any] = ["account"]
    ordering = ["-pk"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


def staff_member(request: HttpRequest) -> Member:
    assert isinstance(request.user, Member)
    return request.user
