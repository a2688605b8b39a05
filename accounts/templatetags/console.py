"""Tags and filters that every template has, without `load`."""

from datetime import datetime
from typing import Any

from django import template
from django.conf import settings
from django.utils.html import format_html
from django.utils.text import camel_case_to_spaces

from accounts.clock import from_ms
from accounts.money import format_dollars

register = template.Library()


@register.filter
def dollars(micros: int | None, places: int = 0) -> str:
    return "Unknown" if micros is None else format_dollars(micros, places)


@register.filter
def moment(value: datetime | int | None) -> str:
    """A datetime or epoch milliseconds, in UTC. The column heading or the sentence says so."""
    if not value:
        return ""
    when = from_ms(value) if isinstance(value, int) else value
    return format_html('<time datetime="{}">{}</time>', when.isoformat(), f"{when:%Y-%m-%d %H:%M:%S}")


@register.simple_tag
def copy_button(text: str, label: str = "") -> str:
    return format_html(
        '<button type="button" class="copy" data-copy="{}" aria-label="Copy {}" title="Copy"></button>',
        text,
        label or text,
    )


@register.simple_tag
def identifier(text: str) -> str:
    return format_html('<span class="identifier"><code>{}</code>{}</span>', text, copy_button(text))


@register.simple_tag
def pill(word: str, tone: str = "") -> str:
    """A state as a word. The tone (good, warn, bad) only repeats it."""
    return format_html('<span class="pill {}">{}</span>', tone, word)


@register.simple_tag
def public_url() -> str:
    return settings.PUBLIC_URL


@register.simple_tag
def is_demo() -> bool:
    return settings.DEMO


@register.simple_tag
def oidc_name() -> str:
    return settings.OIDC_NAME


@register.filter
def audit_details(details: dict[str, Any]) -> list[tuple[str, Any]]:
    return [
        (camel_case_to_spaces(name.removesuffix("Micros")), dollars(value) if name.endswith("Micros") else value)
        for name, value in details.items()
    ]
