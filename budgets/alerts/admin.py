from django.contrib import admin

from accounts.models import OutboxEvent
from accounts.support import SupportAdmin
from budgets.alerts.models import Channel, Delivery


@admin.register(Channel)
class ChannelAdmin(SupportAdmin):
    list_display = ["name", "account", "type", "target", "created_at"]
    exclude = Channel.SECRET_FIELDS
    ordering = ["-created_at"]
    search_fields = ["id", "name", "account__name"]


@admin.register(OutboxEvent)
class OutboxEventAdmin(SupportAdmin):
    list_display = ["created_at", "account", "kind", "summary", "is_new"]
    search_fields = ["kind", "summary", "account__name"]


@admin.register(Delivery)
class DeliveryAdmin(SupportAdmin):
    list_display = ["created_at", "channel__account", "channel", "kind", "state", "attempt_count"]
    list_select_related = ["channel__account"]
    list_filter = ["state"]
    search_fields = ["message_id", "channel__name", "channel__account__name"]
    readonly_fields = ["results"]

    def results(self, delivery: Delivery) -> str:
        return "\n".join(f"{one.started_at:%Y-%m-%d %H:%M:%S} {one.result}" for one in delivery.attempts.all())
