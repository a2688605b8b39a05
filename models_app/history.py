"""A profile's revisions, each with how it differs from the one before."""

from dataclasses import dataclass
from itertools import zip_longest

from accounts.money import format_dollars
from catalog.prices import PRICE_LABELS
from catalog.providers import API_MODES
from models_app.loops import loop_thresholds
from models_app.models import Profile, Revision
from models_app.operations import OPERATIONS, SHELL
from models_app.selectors import revision_list

MAX_SHOWN = 100


@dataclass(frozen=True)
class Difference:
    label: str
    before: str
    after: str


def revision_history(profile: Profile) -> list[tuple[Revision, list[Difference]]]:
    """The latest revisions, newest first."""
    revisions = list(revision_list(profile)[: MAX_SHOWN + 1])
    pairs = zip_longest(revisions[:MAX_SHOWN], revisions[1:])
    return [(revision, differences(before, revision) if before else []) for revision, before in pairs]


def differences(before: Revision | None, after: Revision) -> list[Difference]:
    if before is None:
        return [Difference(label, "", fact) for label, fact in _facts(after).items()]
    old, new = _facts(before), _facts(after)
    found = [Difference(label, old.get(label, "Unknown"), new.get(label, "Unknown")) for label in new | old]
    return [one for one in found if one.before != one.after]


def _facts(revision: Revision) -> dict[str, str]:
    pricing = revision.pricing
    levels = {"": pricing} | {f" from {tier.min_prompt_tokens:,} prompt tokens": tier for tier in pricing.tiers}
    alert_at, pause_at = loop_thresholds(revision)
    allowance = revision.hosted_tool_allowance_micros
    return {
        "Display name": revision.display_name,
        "Provider": revision.provider.display_name,
        "Key": f"{revision.credential or 'Deleted'} (…{str(revision.credential_id)[-6:]})",
        "Model": revision.model,
        "API mode": API_MODES[revision.api_mode],
        "Custom upstream URL": revision.custom_upstream_url or "None",
        **{
            f"{label.capitalize()} price{where}": format_dollars(price)
            for where, level in levels.items()
            for name, label in PRICE_LABELS.items()
            if (price := getattr(level, name)) is not None
        },
        "Price origin": "Custom price (override)" if revision.is_override else "Catalog price",
        "Cost per run": format_dollars(revision.max_cost_micros),
        "Input tokens per run": f"{revision.max_input_tokens:,}",
        "Output tokens per run": f"{revision.max_output_tokens:,}",
        **{name: "Allowed" if name in revision.permissions else "Not allowed" for name in (*OPERATIONS, SHELL)},
        "Context window": _count(revision.context_window),
        "Model's maximum output": _count(revision.model_max_output_tokens),
        "Hosted tool allowance": format_dollars(allowance) if allowance else "None",
        "Repeats that alert": str(alert_at or "Never"),
        "Repeats that pause": str(pause_at or "Never"),
    }


def _count(tokens: int | None) -> str:
    return f"{tokens:,}" if tokens else "Unknown"
