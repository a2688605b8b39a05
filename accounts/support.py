"""The base of every page in the support admin."""

from typing import Any, ClassVar

from django.contrib import admin
from django.core.paginator import Paginator
from django.http import HttpRequest
from django.utils.functional import cached_property

from accounts.models import Member

MOST_COUNTED = 10_000


class FirstRowsPaginator(Paginator[Any]):
    """Counting a million calls would take longer than showing them. A search reaches the rest."""

    @cached_property
    def count(self) -> int:
        return int(self.object_list.order_by().values("pk")[:MOST_COUNTED].count())  # type: ignore[attr-defined]


class SupportAdmin(admin.ModelAdmin[Any]):
    """Reads across accounts and edits nothing. A change is an action that calls a service, which audits it."""

    show_full_result_count = False
    paginator = FirstRowsPaginator
    list_select_related: ClassVar[Any] = ["account"]
    ordering = ["-pk"]

    def lookup_allowed(self, lookup: str, value: str, request: Any = None) -> bool:
        """A filter would spell out a field that a page excludes, whether on that page or through a relation."""
        hidden = {name for page in self.admin_site._registry.values() for name in page.exclude or ()}
        return hidden.isdisjoint(lookup.split("__")) and super().lookup_allowed(lookup, value, request)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


def staff_member(request: HttpRequest) -> Member:
    assert isinstance(request.user, Member)
    return request.user
