from django.contrib import admin

from accounts.support import SupportAdmin
from accounts.templatetags.console import moment
from gateway.models import Lease, Process


@admin.register(Lease)
class LeaseAdmin(SupportAdmin):
    list_display = ["run", "account", "profile_id", "revision_id", "created_at"]
    list_select_related = ["account", "run"]
    exclude = ["digest"]
    ordering = ["-run_id"]
    search_fields = ["run__task_ref", "profile_id", "account__name"]


@admin.register(Process)
class ProcessAdmin(SupportAdmin):
    list_display = ["id", "heartbeat"]
    list_select_related = False

    @admin.display(description="Heartbeat (UTC)")
    def heartbeat(self, process: Process) -> str:
        return moment(process.beat_ms)
