from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from accounts.support import SupportAdmin
from catalog.models import ModelList


@admin.register(ModelList)
class ModelListAdmin(SupportAdmin):
    list_display = ["name", "provider", "account", "model_count", "fetched_at", "error", "failed_at"]
    list_filter = ["provider", "error"]
    search_fields = ["name", "account__name"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[ModelList]:
        return super().get_queryset(request).defer("content")
