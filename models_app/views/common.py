from typing import Any

from accounts.http import MemberRequest


def acting(request: MemberRequest) -> dict[str, Any]:
    """The arguments with which every service says who is changing whose account."""
    return {"account_id": request.account.pk, "actor": request.user}
