from typing import Any

from accounts.http import MemberRequest
from accounts.json_api import Envelope, Output, envelope, json_router
from gateway.status import gateway_status

router = json_router(tags=["Gateway"])


class Status(Output):
    gateway_synced: bool
    gateway_boot_id: str | None
    last_sync_time: int | None
    active_profile_count: int
    active_credential_count: int
    error: str | None


class ConfigStatus(Output):
    status: Status


@router.get("/agent-model-config-status", response=Envelope[ConfigStatus])
def config_status(request: MemberRequest) -> dict[str, Any]:
    return envelope({"status": gateway_status(request.account.pk)})
