from django import template

from accounts.models import Account
from models_app.agent_changes import proposal_list
from models_app.models import AgentChange
from models_app.validation import ESCALATIONS

register = template.Library()


@register.simple_tag
def waiting_proposals(account: Account) -> list[tuple[AgentChange, bool]]:
    return proposal_list(account.pk)


@register.filter
def reasons(change: AgentChange) -> str:
    return " ".join(ESCALATIONS[name] for name in change.escalations)
