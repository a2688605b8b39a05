"""JSON routes for alerts, their channels and the delivery log."""

from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints

from accounts.clock import to_ms
from accounts.http import MemberRequest
from accounts.json_api import Envelope, Input, Output, PageSize, envelope, json_router
from accounts.paging import newest_first
from budgets.alerts import channels, selectors
from budgets.alerts.models import Channel, Delivery

router = json_router(tags=["Alerts"])

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=64)]


class ChannelFields(Input):
    kinds: list[str] | None = None
    url: str = ""
    email: str = Field("", max_length=254)


class NewAlertChannel(ChannelFields):
    type: Literal["webhook", "slack", "email"]
    name: Name


class AlertChannelChange(ChannelFields):
    name: Name | None = None


class AlertChannel(Output):
    id: str
    name: str
    type: str
    target: str
    kinds: list[str] | None
    created_at: int
    signing_secret: str | None = None


class AlertEvent(Output):
    id: int
    kind: str
    summary: str
    path: str
    details: dict[str, Any]
    created_at: int


class AlertAttempt(Output):
    started_at: int
    succeeded: bool
    status: int | None
    result: str
    elapsed_ms: int | None


class AlertDelivery(Output):
    id: str
    channel_id: str
    alert_id: int | None
    kind: str
    summary: str
    state: str
    next_attempt_at: int | None
    created_at: int
    attempts: list[AlertAttempt]


@router.get("/alerts", response=Envelope[dict[Literal["alerts"], list[AlertEvent]]])
def alert_list(request: MemberRequest, cursor: str | None = None, limit: PageSize = 50) -> dict[str, Any]:
    page = newest_first(selectors.event_list(request.account.pk), cursor=cursor, limit=limit)
    events = [{**vars(event), "created_at": to_ms(event.created_at)} for event in page.rows]
    return envelope({"alerts": events}, page.next_cursor)


@router.get("/alert-deliveries", response=Envelope[dict[Literal["deliveries"], list[AlertDelivery]]])
def delivery_list(request: MemberRequest, cursor: str | None = None, limit: PageSize = 50) -> dict[str, Any]:
    page = newest_first(selectors.delivery_list(request.account.pk), cursor=cursor, limit=limit)
    return envelope({"deliveries": [_delivery(delivery) for delivery in page.rows]}, page.next_cursor)


@router.get("/alert-channels", response=Envelope[dict[Literal["channels"], list[AlertChannel]]])
def channel_list(request: MemberRequest) -> dict[str, Any]:
    return envelope({"channels": [_channel(channel) for channel in selectors.channel_list(request.account.pk)]})


@router.post("/alert-channels", response=Envelope[AlertChannel])
def channel_create(request: MemberRequest, body: NewAlertChannel) -> dict[str, Any]:
    saved = channels.channel_create(account_id=request.account.pk, actor=request.user, **body.model_dump())
    return envelope(_channel(*saved))


@router.patch("/alert-channels/{channel_id}", response=Envelope[AlertChannel])
def channel_update(request: MemberRequest, channel_id: str, body: AlertChannelChange) -> dict[str, Any]:
    channel = selectors.channel_get(request.account.pk, channel_id)
    fields = {"kinds": channel.kinds, **body.model_dump(exclude_unset=True), "name": body.name or channel.name}
    saved = channels.channel_update(account_id=request.account.pk, actor=request.user, channel_id=channel_id, **fields)
    return envelope(_channel(*saved))


@router.delete("/alert-channels/{channel_id}", response=Envelope[dict[str, bool]])
def channel_delete(request: MemberRequest, channel_id: str) -> dict[str, Any]:
    channels.channel_delete(account_id=request.account.pk, actor=request.user, channel_id=channel_id)
    return envelope({"deleted": True})


@router.post("/alert-channels/{channel_id}/test", response=Envelope[AlertDelivery])
def channel_test(request: MemberRequest, channel_id: str) -> dict[str, Any]:
    delivery = channels.channel_test(account_id=request.account.pk, actor=request.user, channel_id=channel_id)
    return envelope(_delivery(delivery))


def _channel(channel: Channel, signing_secret: str = "") -> dict[str, Any]:
    shown_once = {"signing_secret": signing_secret} if signing_secret else {}
    return {**vars(channel), "created_at": to_ms(channel.created_at), **shown_once}


def _delivery(delivery: Delivery) -> dict[str, Any]:
    return {
        **vars(delivery),
        "id": delivery.message_id,
        "alert_id": delivery.event_id,
        "next_attempt_at": to_ms(delivery.due_at) if delivery.state == Delivery.State.PENDING else None,
        "created_at": to_ms(delivery.created_at),
        "attempts": [{**vars(one), "started_at": to_ms(one.started_at)} for one in delivery.attempts.all()],
    }
