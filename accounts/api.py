"""JSON routes for the session, API keys and the audit log."""

from typing import Annotated, Any, Literal

from django.contrib.auth import logout
from django.middleware.csrf import get_token
from pydantic import Field, StringConstraints

from accounts import keys
from accounts.audit import audit_list
from accounts.clock import from_ms, iso, optional_ms, to_ms
from accounts.http import MemberRequest
from accounts.json_api import Envelope, Id, Input, Micros, Output, PageSize, envelope, json_router
from accounts.models import ApiKey
from accounts.money import MAX_MICROS
from accounts.sign_in import script_sign_in

router = json_router(tags=["Account"])

YEAR_3000_MS = 32_503_680_000_000


class SignIn(Input):
    email: str = Field(max_length=254)
    password: str = Field(max_length=4096)
    code: str | None = Field(None, max_length=32)


class Session(Output):
    csrf_token: str
    expires_at: str


class NewKey(Input):
    label: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=64)]
    scope: Literal["agent", "admin"] = "agent"
    default_run_ceiling_micros: Micros = keys.DEFAULT_RUN_CEILING_MICROS
    daily_limit_micros: Annotated[int, Field(ge=0, le=MAX_MICROS)] | None = keys.DEFAULT_DAILY_LIMIT_MICROS
    default_profile_id: Annotated[str, Field(pattern=keys.PROFILE_ID_PATTERN)] | None = None
    customer_id: Id | None = None
    wait_seconds: Annotated[int, Field(ge=0, le=keys.MAX_WAIT_SECONDS)] = 0
    expires_at: Annotated[int, Field(ge=1, le=YEAR_3000_MS)] | None = None


class Key(Output):
    id: str
    label: str
    scope: str
    hint: str
    status: str
    member: str
    default_run_ceiling_micros: int
    daily_limit_micros: int | None
    default_profile_id: str | None
    customer_id: str | None
    wait_seconds: int
    created_at: int
    expires_at: int | None
    revoked_at: int | None
    last_used_at: int | None


class CreatedKey(Key):
    api_key: str


class Keys(Output):
    api_keys: list[Key]


class Event(Output):
    id: str
    actor: str
    action: str
    subject_type: str
    subject_id: str
    subject_generation: int | None
    details: dict[str, Any]
    created_at: int


class Events(Output):
    events: list[Event]


@router.get("/session", response=Session)
def session_get(request: MemberRequest) -> dict[str, Any]:
    return {"csrf_token": get_token(request), "expires_at": iso(to_ms(request.session.get_expiry_date()))}


@router.post("/session", response=Session)
def session_create(request: MemberRequest, body: SignIn) -> dict[str, Any]:
    script_sign_in(request, email=body.email, password=body.password, code=body.code)
    return session_get(request)


@router.delete("/session", response=Envelope[dict[str, bool]])
def session_delete(request: MemberRequest) -> dict[str, Any]:
    logout(request)
    return envelope({"deleted": True})


@router.get("/api-keys", response=Envelope[Keys])
def key_list(request: MemberRequest) -> dict[str, Any]:
    return envelope({"api_keys": [_key(key) for key in keys.key_list(account=request.account)]})


@router.post("/api-keys", response=Envelope[CreatedKey])
def key_create(request: MemberRequest, body: NewKey) -> dict[str, Any]:
    key, secret = keys.key_create(
        account=request.account,
        actor=request.user,
        expires_at=from_ms(body.expires_at) if body.expires_at else None,
        **body.model_dump(exclude={"expires_at"}),
    )
    return envelope({**_key(key), "api_key": secret})


@router.post("/api-keys/{key_id}/revoke", response=Envelope[Key])
@router.delete("/api-keys/{key_id}", response=Envelope[Key], operation_id="key_delete")
def key_revoke(request: MemberRequest, key_id: str) -> dict[str, Any]:
    return envelope(_key(keys.key_revoke(account=request.account, actor=request.user, key_id=key_id)))


@router.get("/audit", response=Envelope[Events])
def audit(request: MemberRequest, cursor: str | None = None, limit: PageSize = 50) -> dict[str, Any]:
    page = audit_list(account=request.account, cursor=cursor, limit=limit)
    events = [{**vars(event), "id": event.public_id, "created_at": to_ms(event.created_at)} for event in page.rows]
    return envelope({"events": events}, page.next_cursor)


def _key(key: ApiKey) -> dict[str, Any]:
    times = ("created_at", "expires_at", "revoked_at", "last_used_at")
    return {
        **vars(key),
        **{name: optional_ms(getattr(key, name)) for name in times},
        "status": key.status,
        "member": key.member.email,
        "default_profile_id": key.default_profile_id or None,
        "customer_id": key.customer_id or None,
    }
