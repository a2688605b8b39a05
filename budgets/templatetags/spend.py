from typing import Any

from django import template

from accounts.http import MemberRequest
from budgets.spend_forms import owner_text
from budgets.spend_views import PANEL, panel_context

register = template.Library()
register.filter("owner_text", owner_text)


@register.inclusion_tag(PANEL)
def spend_panel(request: MemberRequest) -> dict[str, Any]:
    return panel_context(request.account.pk)
