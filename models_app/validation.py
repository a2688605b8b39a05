"""Says what a save would do, and whether an agent could make it without its owner. Nothing is saved."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from accounts.errors import Conflict, InvalidInput, NotFound, Problem
from catalog.prices import RATE_LABELS, Rates
from models_app.checks.results import draft_find, draft_fits
from models_app.inputs import CreateToValidate, UpdateToValidate
from models_app.loops import loop_thresholds
from models_app.models import Revision
from models_app.profiles import require_free_id
from models_app.revisions import revision_plan
from models_app.selectors import profile_get, require_generation

UNBOUND = "custom_upstream_unbound"
ESCALATIONS = {
    UNBOUND: "It sends a provider key to a URL that the key has not been used with.",
    "limits_raised": "It raises a limit.",
    "price_lowered": "It lowers a price to one that is not the catalog's.",
    "price_unverified_for_new_route": "It changes the model or key at a price that is not the catalog's.",
    "proxy_operations_widened": "It allows more operations.",
    "credential_changed": "It moves the profile to another provider key.",
    "hosted_tools_changed": "It changes the allowance for hosted tools.",
    "context_window_lowered": "It lowers the context window, which caps every hold.",
}


@dataclass
class Validation:
    issues: list[Problem] = field(default_factory=list)
    plan: Revision | None = None
    current_generation: int | None = None
    verification_attachable: bool = False
    escalations: list[str] = field(default_factory=list)

    @contextmanager
    def collecting(self) -> Iterator[None]:
        try:
            yield
        except (InvalidInput, NotFound, Conflict) as problem:
            self.issues.append(problem)


def profile_validate(account_id: int, fields: CreateToValidate | UpdateToValidate) -> Validation:
    found, current = Validation(), None
    with found.collecting():
        if isinstance(fields, CreateToValidate):
            require_free_id(account_id, fields.profile_id)
        else:
            profile = profile_get(account_id, fields.profile_id)
            found.current_generation, current = profile.generation, profile.revision
            require_generation(profile, fields.expected_generation)
    if current or isinstance(fields, CreateToValidate):
        with found.collecting():
            found.plan = revision_plan(account_id, fields, current)
            found.escalations = escalations(account_id, found.plan, current)
            check = draft_find(account_id, fields.verification_ref)
            found.verification_attachable = bool(check and draft_fits(check, found.plan))
    return found


def escalations(account_id: int, plan: Revision, current: Revision | None) -> list[str]:
    """The ways in which `plan` could spend more, do more, or send a key somewhere new."""
    url = plan.custom_upstream_url
    found = {UNBOUND: bool(url) and not upstream_is_bound(account_id, plan.credential_id, url)}
    if current:
        limits = ("max_input_tokens", "max_output_tokens", "max_cost_micros")
        allowance, window = plan.hosted_tool_allowance_micros, plan.context_window
        loops = zip(loop_thresholds(plan), loop_thresholds(current), strict=True)
        unmoved = (plan.credential_id, plan.model) == (current.credential_id, current.model)
        found |= {
            "limits_raised": any(getattr(plan, name) > getattr(current, name) for name in limits)
            or any(0 < old < (new or old + 1) for new, old in loops),
            "price_lowered": plan.is_override and _any_rate_falls(current.rates, plan.rates),
            "price_unverified_for_new_route": plan.is_override and not unmoved,
            "proxy_operations_widened": not plan.permissions <= current.permissions,
            "credential_changed": plan.credential_id != current.credential_id,
            # Each of these two can make a hold smaller than the bill.
            "hosted_tools_changed": allowance not in (None, current.hosted_tool_allowance_micros),
            "context_window_lowered": window is not None
            and unmoved
            and window < (current.context_window or window + 1),
        }
    return [name for name, applies in found.items() if applies]


def upstream_is_bound(account_id: int, credential_id: str | None, url: str) -> bool:
    """Whether a revision of an existing profile has ever sent that key to that URL."""
    revisions = Revision.objects.filter(profile__account_id=account_id, credential=credential_id)
    return revisions.filter(custom_upstream_url=url).exists()


def _any_rate_falls(before: Rates, after: Rates) -> bool:
    thresholds = {level.min_prompt_tokens for level in (*before.levels, *after.levels)}
    return any(
        getattr(after.level(tokens), name) < getattr(before.level(tokens), name)
        for tokens in thresholds
        for name in RATE_LABELS
    )
