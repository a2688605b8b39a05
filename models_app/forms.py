from typing import Any

from django import forms
from django.core.validators import RegexValidator

from catalog.providers import AUTH_MODES, PROVIDERS, X_API_KEY
from models_app.inputs import MAX_KEY_LENGTH

PLAIN = {"autocomplete": "off", "autocapitalize": "none", "spellcheck": "false"}


class NameField(forms.CharField):
    default_validators = [RegexValidator(r"[\x00-\x1f]", "Enter one line of text.", inverse_match=True)]

    def __init__(self, *, mono: bool = False, **kwargs: Any) -> None:
        attrs = {**PLAIN, "class": "mono"} if mono else {"autocomplete": "off"}
        super().__init__(max_length=100, widget=forms.TextInput(attrs), **kwargs)


class KeyField(forms.CharField):
    def __init__(self, label: str = "API key", **kwargs: Any) -> None:
        # The server never sends a key back, so after an error the browser keeps its own input in place.
        widget = forms.PasswordInput({**PLAIN, "hx-preserve": "true", "data-1p-ignore": "true"})
        help_text = "Stored encrypted. It cannot be viewed again."
        super().__init__(label=label, max_length=MAX_KEY_LENGTH, widget=widget, help_text=help_text, **kwargs)


class CredentialForm(forms.Form):
    provider = forms.ChoiceField(choices=[(one.id, one.display_name) for one in PROVIDERS.values()])
    label = NameField(help_text="A name that tells this key from your others.")
    api_key = KeyField()
    auth_mode = forms.ChoiceField(
        label="Auth header",
        choices=AUTH_MODES.items(),
        help_text="x-api-key works with {}.".format(
            " and ".join(one.display_name for one in PROVIDERS.values() if X_API_KEY in one.auth_modes)
        ),
    )


class RotateForm(forms.Form):
    api_key = KeyField("New API key")


class RenameForm(forms.Form):
    label = NameField()
