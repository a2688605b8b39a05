"""Changes to an account's channels. A URL comes in here and is never given back."""

import base64
import secrets
from datetime import timedelta
from urllib.parse import urlsplit

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db import transaction
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.debug import sensitive_variables

from accounts.alerts import KINDS
from accounts.audit import Actor, audit_record
from accounts.errors import InvalidInput, LimitExceeded
from budgets.alerts.models import Channel, Delivery
from budgets.alerts.selectors import channel_get, channel_list
from catalog.outbound import check_webhook_url

MAX_CHANNELS = 20
TESTS_PER_MINUTE = 5
TEST = "alerts.test"
NO_EMAIL = "This server cannot send email. Whoever runs it can set EMAIL_URL."


@sensitive_variables()
def channel_create(
    *, account_id: int, actor: Actor, type: str, name: str, kinds: list[str] | None, url: str = "", email: str = ""
) -> tuple[Channel, str]:
    """The channel, and for a signed webhook its signing secret, which nothing can show again."""
    channel = Channel(account_id=account_id, type=type, name=name, kinds=_checked_kinds(kinds))
    signing_secret = _new_signing_secret(channel)
    _point(channel, url, email, signing_secret)
    with transaction.atomic():
        if channel_list(account_id).count() >= MAX_CHANNELS:
            raise InvalidInput(f"An account can have at most {MAX_CHANNELS} channels.")
        channel.save(force_insert=True)
        _audit(channel, actor, "created")
    return channel, signing_secret


@sensitive_variables()
@transaction.atomic
def channel_update(
    *,
    account_id: int,
    actor: Actor,
    channel_id: str,
    name: str,
    kinds: list[str] | None,
    url: str = "",
    email: str = "",
) -> tuple[Channel, str]:
    """Without a URL or address the old one stays. A new URL gets a new signing secret, which is given back."""
    channel = channel_get(account_id, channel_id, lock=True)
    channel.name, channel.kinds, signing_secret = name, _checked_kinds(kinds), ""
    if url or email:
        signing_secret = _new_signing_secret(channel)
        _point(channel, url, email, signing_secret)
    channel.save()
    _audit(channel, actor, "updated")
    return channel, signing_secret


@transaction.atomic
def channel_delete(*, account_id: int, actor: Actor, channel_id: str) -> None:
    """Its deliveries go with it, the waiting ones too."""
    channel = channel_get(account_id, channel_id, lock=True)
    _audit(channel, actor, "deleted")
    channel.delete()


@transaction.atomic
def channel_test(*, account_id: int, actor: Actor, channel_id: str) -> Delivery:
    channel = channel_get(account_id, channel_id, lock=True)
    recent = channel.deliveries.filter(kind=TEST, created_at__gt=timezone.now() - timedelta(minutes=1))
    if recent.count() >= TESTS_PER_MINUTE:
        raise LimitExceeded(f"A channel takes at most {TESTS_PER_MINUTE} tests a minute.")
    _audit(channel, actor, "tested")
    return channel.deliveries.create(
        kind=TEST, summary=f"A test of {channel}, sent by {actor}.", path=reverse("alerts")
    )


def _checked_kinds(kinds: list[str] | None) -> list[str] | None:
    if kinds is None:
        return None
    if not kinds or not set(kinds) <= set(KINDS):
        raise InvalidInput(f"Choose at least one kind, from: {', '.join(KINDS)}.", field="kinds")
    return [kind for kind in KINDS if kind in kinds]


def _new_signing_secret(channel: Channel) -> str:
    is_signed = channel.type == Channel.Type.WEBHOOK
    return f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}" if is_signed else ""


@sensitive_variables()
def _point(channel: Channel, url: str, email: str, signing_secret: str) -> None:
    if channel.type == Channel.Type.EMAIL:
        if url:
            raise InvalidInput("An email channel takes an email address, not a URL.", field="url")
        channel.target = _checked_email(email.strip())
        return
    if email:
        raise InvalidInput("A webhook takes a URL, not an email address.", field="email")
    url = check_webhook_url(url)
    channel.seal_endpoint(url, signing_secret)
    # Some services put the secret in the first part of the host's name.
    labels = (urlsplit(url).hostname or "").rstrip(".").split(".")
    is_long_name = len(labels) > 2 and not labels[-1].isdecimal()
    channel.target = ("…" + ".".join(labels[-2:]) if is_long_name else ".".join(labels))[:254]


def _checked_email(email: str) -> str:
    if not settings.SENDS_EMAIL:
        raise InvalidInput(NO_EMAIL, field="email")
    try:
        validate_email(email)
    except ValidationError:
        raise InvalidInput("Enter one email address.", field="email") from None
    return email


def _audit(channel: Channel, actor: Actor, verb: str) -> None:
    kinds = ", ".join(channel.kinds or ["all"])
    audit_record(
        account_id=channel.account_id,
        actor=actor,
        action=f"alert_channel.{verb}",
        subject_type="alert_channel",
        subject_id=channel.pk,
        details={"name": channel.name, "type": str(channel.type), "target": channel.target, "kinds": kinds},
    )
