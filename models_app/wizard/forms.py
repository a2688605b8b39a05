"""One form for each step. `advance` takes a valid one into the draft, and may raise a Problem."""

from typing import Any

from django import forms
from django.views.decorators.debug import sensitive_variables

from accounts.audit import Actor
from accounts.errors import InvalidInput
from accounts.fields import CountField, DollarField
from accounts.keys import PROFILE_ID_PATTERN
from catalog.outbound import MAX_URL_LENGTH
from catalog.prices import MAX_PRICE
from catalog.providers import API_MODES, AUTH_MODES, CHAT, MESSAGES, PROVIDERS, RESPONSES
from models_app.credentials import credential_create
from models_app.forms import PLAIN, KeyField, NameField
from models_app.inputs import MAX_LIMIT, MAX_MODEL_TOKENS, NewProfile, ProfileUpdate, wire
from models_app.loops import MAX_REPEATS
from models_app.models import Credential
from models_app.operations import OPERATIONS, PRESETS, SHELL
from models_app.profiles import require_free_id
from models_app.revisions import revision_plan
from models_app.selectors import credential_list
from models_app.wizard.draft import CUSTOM_PRESET, MODEL_LIMIT_FIELDS, PRICE_FIELDS, Draft
from models_app.wizard.prices import price_fields

NEW_KEY = "new"
CALLERS = {CHAT: "OpenCode", RESPONSES: "Codex", MESSAGES: "Claude Code"}


class StepForm(forms.Form):
    use_required_attribute = False

    def __init__(self, draft: Draft, data: Any = None) -> None:
        super().__init__(data, initial=dict(draft.typed))
        self.draft = draft
        self.prepare()

    def prepare(self) -> None:
        """Fits the fields to the draft."""

    def remember(self) -> None:
        self.draft.typed |= {one.name: one.data for one in self if not isinstance(one.field, KeyField)}

    def advance(self, actor: Actor) -> None:
        raise NotImplementedError


def _api_mode_field(draft: Draft) -> forms.Field:
    return forms.ChoiceField(
        label="API mode",
        choices=[(mode, f"{API_MODES[mode]}, for {CALLERS[mode]}") for mode in draft.provider.api_modes],
    )


class ProviderForm(StepForm):
    provider = forms.ChoiceField(
        choices=[(name, name) for name in PROVIDERS], error_messages={"required": "Choose a provider."}
    )
    providers = list(PROVIDERS.values())

    def prepare(self) -> None:
        self.initial["provider"] = self.draft.provider_id or self.providers[0].id

    def advance(self, actor: Actor) -> None:
        self.draft.choose_provider(self.cleaned_data["provider"])


class ConnectForm(StepForm):
    label = NameField(required=False)
    api_key = KeyField(required=False)

    def prepare(self) -> None:
        draft, provider = self.draft, self.draft.provider
        saved = credential_list(draft.account_id).filter(provider_id=provider.id)
        self.keys = [key for key in saved if key.status == Credential.Status.ACTIVE or key.pk == draft.credential_id]
        ids = [*(key.pk for key in self.keys), NEW_KEY]
        self.fields["credential"] = forms.ChoiceField(
            choices=[(one, one) for one in ids], error_messages={"invalid_choice": "That key is gone. Choose another."}
        )
        chosen = self.initial.get("credential") or draft.credential_id
        self.initial["credential"] = chosen if chosen in ids else ids[0]
        self.initial.setdefault("label", f"{provider.display_name.partition(' (')[0]} key")
        if len(provider.auth_modes) > 1:
            headers = [(mode, AUTH_MODES[mode]) for mode in provider.auth_modes]
            self.fields["auth_mode"] = forms.ChoiceField(label="Auth header", choices=headers, required=False)
        if len(provider.api_modes) > 1:
            self.fields["api_mode"] = _api_mode_field(draft)
            self.fields["api_mode"].help_text = "The API that your agent calls. Formats are not translated."

    @sensitive_variables()
    def advance(self, actor: Actor) -> None:
        values = self.cleaned_data
        if values["credential"] == NEW_KEY:
            if not values["label"]:
                raise InvalidInput("Enter a label for the key.", field="label")
            values["credential"] = credential_create(
                account_id=self.draft.account_id,
                actor=actor,
                provider=self.draft.provider_id,
                label=values["label"],
                api_key=values["api_key"],
                auth_mode=values.get("auth_mode"),
            ).pk
        self.draft.choose_credential(values["credential"])


class ModelForm(StepForm):
    search = forms.CharField(required=False)
    choice = forms.CharField(required=False, widget=forms.HiddenInput)
    use_custom = forms.BooleanField(label="Use a custom model ID", required=False)
    custom_model = NameField(label="Model ID", mono=True, required=False, help_text="Exactly as the provider names it.")

    def prepare(self) -> None:
        draft = self.draft
        if draft.model and "choice" not in draft.typed:
            listed = draft.entry() is not None
            self.initial.update(dict.fromkeys(("search", "choice") if listed else ("custom_model",), draft.model))
            self.initial["use_custom"] = not listed

    def advance(self, actor: Actor) -> None:
        values = self.cleaned_data
        if values["use_custom"] or not self.draft.provider.has_catalog:
            if not (model := values["custom_model"]):
                raise InvalidInput("Enter the model ID.", field="custom_model")
        elif not (model := values["choice"]):
            raise InvalidInput("Choose a model from the results, or use a custom model ID.", field="search")
        self.draft.choose_model(model)


class PriceField(DollarField):
    def __init__(self, label: str, *, required: bool = True) -> None:
        missing = {"required": "Enter this price. Enter 0 only for a model that is really free."}
        super().__init__(label=label, lowest=0, highest=MAX_PRICE, required=required, error_messages=missing)
        self.widget.attrs |= {"placeholder": "Unknown" if required else "Optional", "data-price": True}


class ReviewForm(StepForm):
    display_name = NameField()
    preset = forms.ChoiceField(choices=[(name, name) for name in (*PRESETS, CUSTOM_PRESET)])
    permissions = forms.MultipleChoiceField(
        label="Allowed operations",
        required=False,
        choices=[(name, name) for name in (*OPERATIONS, SHELL)],
        widget=forms.CheckboxSelectMultiple,
    )
    profile_id = forms.RegexField(
        PROFILE_ID_PATTERN,
        label="Profile ID",
        strip=True,
        help_text="Agents name the profile by this. It cannot be changed later.",
        error_messages={"invalid": "Use 1 to 80 letters, digits, dots, hyphens or underscores."},
        widget=forms.TextInput({**PLAIN, "class": "mono"}),
    )
    model = NameField(label="Model ID", mono=True)
    # Set when the page has emptied the previous model's fields, so whatever they hold now was typed for this model.
    emptied_for = forms.CharField(required=False, widget=forms.HiddenInput)
    custom_upstream_url = forms.CharField(
        label="Custom upstream URL",
        required=False,
        max_length=MAX_URL_LENGTH,
        help_text="The whole request URL. Your key is sent there, so enter only one that you trust.",
        widget=forms.TextInput(
            {**PLAIN, "class": "mono", "placeholder": "https://llm.example.com/v1/chat/completions"}
        ),
    )
    max_cost_micros = DollarField(label="Cost (USD)", highest=MAX_LIMIT)
    max_input_tokens = CountField(label="Input tokens", highest=MAX_LIMIT)
    max_output_tokens = CountField(label="Output tokens", highest=MAX_LIMIT)
    input_price = PriceField("Input price")
    output_price = PriceField("Output price")
    cache_read_price = PriceField("Cache read price", required=False)
    cache_write_price = PriceField("Cache write price", required=False)
    context_window = CountField(label="Context window", required=False, highest=MAX_MODEL_TOKENS)
    model_max_output_tokens = CountField(label="Maximum output", required=False, highest=MAX_MODEL_TOKENS)
    loop_alert_repeats = CountField(label="Alert after", required=False, lowest=0, highest=MAX_REPEATS)
    loop_pause_repeats = CountField(label="Pause the run after", required=False, lowest=0, highest=MAX_REPEATS)
    hosted_tool_allowance_micros = DollarField(
        label="Hosted tool allowance per call (USD)",
        required=False,
        help_text="Held for the provider's own tools, such as web search. Left empty, they are dropped from requests.",
    )
    presets = PRESETS

    def prepare(self) -> None:
        draft = self.draft
        self.initial["model"] = draft.model
        self.fields["api_mode"] = _api_mode_field(draft)
        if draft.editing:
            del self.fields["profile_id"]
        if not draft.provider.requires_custom_upstream:
            del self.fields["custom_upstream_url"]
        elif (current := draft.current()) and current.custom_upstream_url:
            self.fields["custom_upstream_url"].help_text = "Leave it empty to keep the saved URL."
            self.fields["custom_upstream_url"].widget.attrs["placeholder"] = current.custom_upstream_url
        entry = draft.entry()
        known = (
            {"context_window": entry.context_window, "model_max_output_tokens": entry.max_output_tokens}
            if entry
            else {}
        )
        for name in (name for name, tokens in known.items() if tokens):
            self.fields[name].disabled, self.initial[name] = True, f"{known[name]:,}"

    def remember(self) -> None:
        draft, entered = self.draft, {one.name: one.data for one in self}
        model = (entered.pop("model") or "").strip()
        was_emptied = model and model == (entered.pop("emptied_for") or "").strip()
        about_model = {name: entered.pop(name) for name in (*PRICE_FIELDS, *MODEL_LIMIT_FIELDS)}
        draft.typed |= entered
        if model not in ("", draft.model) and not self.has_error("model"):
            draft.choose_model(model)
            draft.forget("search", "choice", "use_custom", "custom_model")
        elif was_emptied:
            draft.fill_prices(draft.offer)
        else:
            draft.typed |= about_model
        if was_emptied:
            draft.typed |= {name: value for name, value in about_model.items() if value}

    @classmethod
    def of(cls, draft: Draft, model: str | None = None) -> "ReviewForm":
        """Bound to what the draft remembers."""
        return cls(draft, {**draft.typed, "model": draft.model if model is None else model, "emptied_for": ""})

    @property
    def opens_advanced(self) -> bool:
        """Whether something in Advanced needs attention."""
        needed = ["input_price", "output_price"]
        if "custom_upstream_url" in self.fields and not self.draft.editing:
            needed.append("custom_upstream_url")
        in_error = self.errors.keys() - {"display_name", "preset", "permissions", "__all__"}
        return bool(in_error) or not all(self[name].value() for name in needed)

    def clean(self) -> None:
        values = self.cleaned_data
        preset = PRESETS.get(values.get("preset", ""))
        self.allowed = preset.permissions if preset else frozenset(values.get("permissions", ()))
        if not self.allowed - {SHELL}:
            self.add_error("permissions", "Allow at least one file or search operation.")

    def to_input(self) -> NewProfile | ProfileUpdate:
        draft, values = self.draft, self.cleaned_data
        optional = ("custom_upstream_url", "context_window", "model_max_output_tokens", "hosted_tool_allowance_micros")
        fields = wire(
            **{name: values.get(name) or None for name in ("display_name", "model", "api_mode", *optional)},
            **{name: values.get(name) for name in ("loop_alert_repeats", "loop_pause_repeats")},
            **price_fields(draft, values),
            credential_id=draft.credential_id,
            limits=wire(
                **{name: values[name] for name in ("max_cost_micros", "max_input_tokens", "max_output_tokens")}
            ),
            max_proxy_operations=list(self.allowed - {SHELL}),
            allow_shell=SHELL in self.allowed,
        )
        if draft.editing:
            return ProfileUpdate.model_validate(fields | wire(expected_generation=draft.generation))
        return NewProfile.model_validate(fields | wire(profile_id=values["profile_id"]))

    def advance(self, actor: Actor) -> None:
        if not self.draft.editing:
            require_free_id(self.draft.account_id, self.cleaned_data["profile_id"])
        revision_plan(self.draft.account_id, self.to_input(), self.draft.current())
