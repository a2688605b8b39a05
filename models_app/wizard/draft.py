"""What the wizard remembers between steps. It travels in the form, signed, and never holds a key."""

import re
from itertools import count
from typing import Any, Self

import msgspec
from django.core import signing

from accounts.errors import InvalidRequest
from accounts.money import MICROS_PER_DOLLAR, format_dollars
from catalog.entries import Entry
from catalog.prices import Pricing
from catalog.providers import PROVIDERS, Provider
from models_app import catalogs
from models_app.models import Credential, Profile, Revision
from models_app.operations import PRESETS, READ_ONLY, in_order
from models_app.profiles import RESERVED_IDS
from models_app.selectors import credential_get, profile_get, profile_names
from models_app.static_profiles import static_profiles

STEPS = PROVIDER, CONNECT, MODEL, REVIEW, SAVE = range(1, 6)
CUSTOM_PRESET = "custom"
PRICE_FIELDS = ("input_price", "output_price", "cache_read_price", "cache_write_price")
MODEL_LIMIT_FIELDS = ("context_window", "model_max_output_tokens")
# A coding agent sends its whole context again on every turn, so tokens add up fast. The cost is the real cap.
DEFAULT_COST_MICROS, DEFAULT_INPUT_TOKENS, DEFAULT_OUTPUT_TOKENS = 10 * MICROS_PER_DOLLAR, 100_000_000, 2_000_000


def as_dollars(micros: int | None) -> str:
    return "" if micros is None else format_dollars(micros).lstrip("$").replace(",", "")


def as_count(number: int | None) -> str:
    return "" if number is None else f"{number:,}"


class Offer(msgspec.Struct):
    """The prices that the wizard filled in, and where it took them from."""

    pricing: Pricing = Pricing()
    provenance: dict[str, Any] = {}
    is_saved: bool = False


class Draft(msgspec.Struct):
    account_id: int
    step: int = PROVIDER
    # The profile being edited, and its generation when it was opened.
    editing: str = ""
    generation: int = 0
    is_duplicate: bool = False
    provider_id: str = ""
    credential_id: str = ""
    model: str = ""
    offer: Offer = msgspec.field(default_factory=Offer)
    # Each field as it was typed, valid or not; and what the wizard filled in and may therefore replace.
    typed: dict[str, Any] = {}
    suggested: dict[str, str] = {}
    check_id: str = ""
    # What each tick of the last step was given for.
    ticked_for: dict[str, str] = {}

    @classmethod
    def blank(cls, account_id: int) -> Self:
        typed = _limits(DEFAULT_COST_MICROS, DEFAULT_INPUT_TOKENS, DEFAULT_OUTPUT_TOKENS) | _permissions(READ_ONLY)
        return cls(account_id, typed=typed)

    @classmethod
    def of(cls, profile: Profile, *, duplicate: bool) -> Self:
        saved = profile.revision
        draft = cls(profile.account_id, REVIEW, is_duplicate=duplicate, provider_id=saved.provider_id)
        draft.credential_id, draft.model = str(saved.credential_id), saved.model
        draft.typed = {
            **_limits(saved.max_cost_micros, saved.max_input_tokens, saved.max_output_tokens),
            **_permissions(saved.permissions),
            "api_mode": saved.api_mode,
            "context_window": as_count(saved.context_window),
            "model_max_output_tokens": as_count(saved.model_max_output_tokens),
            "hosted_tool_allowance_micros": as_dollars(saved.hosted_tool_allowance_micros),
            "loop_alert_repeats": as_count(saved.loop_alert_repeats),
            "loop_pause_repeats": as_count(saved.loop_pause_repeats),
        }
        draft.fill_prices(Offer(saved.pricing, saved.provenance, is_saved=True))
        if duplicate:
            draft.typed["custom_upstream_url"] = saved.custom_upstream_url
            draft.suggest(display_name=f"{saved.display_name[:93]} (copy)", profile_id=draft.unique_id(profile.slug))
        else:
            draft.editing, draft.generation = profile.slug, profile.generation
            draft.suggest(display_name=saved.display_name)
        return draft

    @classmethod
    def unsign(cls, account_id: int, signed: str) -> Self:
        try:
            return msgspec.convert(signing.loads(signed, salt=f"wizard:{account_id}"), cls)
        except (signing.BadSignature, msgspec.ValidationError):
            raise InvalidRequest("This form has expired. Close it and start again.") from None

    def sign(self) -> str:
        return signing.dumps(msgspec.to_builtins(self), salt=f"wizard:{self.account_id}")

    @property
    def provider(self) -> Provider:
        return PROVIDERS[self.provider_id]

    def credential(self) -> Credential:
        return credential_get(self.account_id, self.credential_id)

    def profile(self) -> Profile | None:
        return profile_get(self.account_id, self.editing) if self.editing else None

    def current(self) -> Revision | None:
        return profile.revision if (profile := self.profile()) else None

    def entry(self) -> Entry | None:
        return catalogs.entry_for(self.credential(), self.model) if self.model else None

    def choose_provider(self, provider_id: str) -> None:
        if provider_id != self.provider_id:
            self.provider_id = provider_id
            self.choose_credential("")
            self.choose_model("")
            self.forget("credential", "label", "auth_mode", "search", "choice", "use_custom", "custom_model")
            self.typed["api_mode"] = self.provider.default_api_mode

    def choose_credential(self, credential_id: str) -> None:
        if credential_id != self.credential_id:
            # A key is only ever sent to a URL that was entered for it.
            self.forget("custom_upstream_url")
        self.credential_id = self.typed["credential"] = credential_id

    def choose_model(self, model: str) -> None:
        """Nothing that described the previous model carries over."""
        if model == self.model:
            return
        self.model = model
        entry = self.entry()
        self.forget(*MODEL_LIMIT_FIELDS)
        self.fill_prices(Offer(entry.pricing, entry.provenance.to_json()) if entry else Offer())
        self.suggest(profile_id=self.unique_id(model), display_name=entry.display_name[:100] if entry else model)

    def fill_prices(self, offer: Offer) -> None:
        self.offer = offer
        self.forget(*PRICE_FIELDS)
        self.typed |= {"input_price": as_dollars(offer.pricing.input), "output_price": as_dollars(offer.pricing.output)}

    def suggest(self, **values: str) -> None:
        for name, value in values.items():
            if self.typed.get(name) in (None, "", self.suggested.get(name)):
                self.typed[name] = self.suggested[name] = value

    def forget(self, *names: str) -> None:
        self.typed = {name: value for name, value in self.typed.items() if name not in names}

    def unique_id(self, name: str) -> str:
        stem = re.sub(r"[^a-z0-9._-]+", "-", name.rpartition("/")[2].lower()).strip("-.")[:72] or "profile"
        taken = {*profile_names(self.account_id), *static_profiles(self.account_id), *RESERVED_IDS}
        return next(one for n in count(1) if (one := stem if n == 1 else f"{stem}-{n}") not in taken)


def _limits(cost_micros: int, input_tokens: int, output_tokens: int) -> dict[str, Any]:
    tokens = {"max_input_tokens": as_count(input_tokens), "max_output_tokens": as_count(output_tokens)}
    return {"max_cost_micros": as_dollars(cost_micros), **tokens}


def _permissions(allowed: frozenset[str]) -> dict[str, Any]:
    preset = next((name for name, preset in PRESETS.items() if preset.permissions == allowed), CUSTOM_PRESET)
    return {"preset": preset, "permissions": in_order(allowed)}
