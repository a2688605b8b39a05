"""One message, in the form that its channel takes. A result never quotes the receiver, which could echo the URL."""

import html
import json
import re
import smtplib
from dataclasses import dataclass
from urllib.parse import urlsplit

from django.conf import settings
from django.core.mail import EmailMessage
from django.utils import timezone
from django.views.decorators.debug import sensitive_variables
from standardwebhooks.webhooks import Webhook

from accounts.clock import iso, to_ms
from accounts.keyring import KeyringError
from budgets.alerts.channels import NO_EMAIL
from budgets.alerts.models import Channel, Delivery
from catalog import outbound

TIMEOUT_SECONDS = 10
MAX_RETRY_AFTER_SECONDS = 3600
ZERO_WIDTH_SPACE = "\u200b"


@dataclass(frozen=True)
class Outcome:
    succeeded: bool
    result: str
    status: int | None = None
    retry_after_seconds: int = 0


@sensitive_variables()
def send(delivery: Delivery) -> Outcome:
    if delivery.channel.type == Channel.Type.EMAIL:
        return _send_email(delivery)
    try:
        url, signing_secret = delivery.channel.endpoint()
    except KeyringError:
        return Outcome(False, "Cannot decrypt the URL. Restore the keyring, or edit the channel and enter it again.")
    if delivery.channel.type == Channel.Type.SLACK:
        return _post(url, _slack_body(delivery), {})
    body, now = _webhook_body(delivery), timezone.now()
    headers = {
        "webhook-id": delivery.message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(signing_secret).sign(delivery.message_id, now, body),
    }
    return _post(url, body, headers)


def _link(delivery: Delivery) -> str:
    return settings.PUBLIC_URL + delivery.path


def _one_line(text: str) -> str:
    return " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())


def _webhook_body(delivery: Delivery) -> str:
    data = {
        "account": delivery.channel.account.name,
        "summary": delivery.summary,
        "url": _link(delivery),
        "details": delivery.details,
    }
    fired_at = (delivery.event or delivery).created_at
    return json.dumps({"type": delivery.kind, "timestamp": iso(to_ms(fired_at)), "data": data})


def _slack_body(delivery: Delivery) -> str:
    # Slack's mentions and links need angle brackets. Mattermost and Discord also act on @name and [text](url).
    inert = re.sub(r"@|\](?=\()", rf"\g<0>{ZERO_WIDTH_SPACE}", _one_line(delivery.summary))
    text = html.escape(f"{inert}\n{_link(delivery)}", quote=False)
    return json.dumps({"text": text, "mrkdwn": False, "unfurl_links": False, "unfurl_media": False})


@sensitive_variables()
def _post(url: str, body: str, headers: dict[str, str]) -> Outcome:
    headers = {"content-type": "application/json", **headers}
    deadline = outbound.Deadline.after(TIMEOUT_SECONDS)
    try:
        with outbound.stream(
            None, url, deadline=deadline, max_bytes=0, headers=headers, content=body.encode()
        ) as reply:
            status, retry_after = reply.status, reply.headers.get("retry-after", "")
    except outbound.OutboundError as error:
        return Outcome(False, str(error).replace(urlsplit(url).hostname or url, "(the receiver's host)"))
    seconds = min(int(retry_after), MAX_RETRY_AFTER_SECONDS) if re.fullmatch("[0-9]{1,9}", retry_after) else 0
    note = ": redirects are not followed" if 300 <= status < 400 else ""
    return Outcome(200 <= status < 300, f"HTTP {status}{note}", status, seconds)


def _send_email(delivery: Delivery) -> Outcome:
    if not settings.SENDS_EMAIL:
        return Outcome(False, NO_EMAIL)
    # A mail reader would decode "=?" as the start of an encoded word.
    subject = _one_line(delivery.summary)[:150].replace("=?", f"={ZERO_WIDTH_SPACE}?")
    headers = {
        "Message-ID": f"<{delivery.message_id}@{urlsplit(settings.PUBLIC_URL).hostname}>",
        "Auto-Submitted": "auto-generated",
    }
    body = f"{delivery.summary}\n\n{_link(delivery)}\n"
    try:
        EmailMessage(f"[AgentBill] {subject}", body, to=[delivery.channel.target], headers=headers).send()
    except smtplib.SMTPResponseException as error:
        status = error.smtp_code if 0 < error.smtp_code < 1000 else None
        return Outcome(False, f"The mail server answered {status or 'something else than SMTP'}.", status)
    except smtplib.SMTPRecipientsRefused:
        return Outcome(False, "The mail server refused the address.")
    except (OSError, ValueError) as error:
        return Outcome(False, f"Could not send through the mail server in EMAIL_URL ({type(error).__name__}).")
    return Outcome(True, "Accepted by the mail server")
