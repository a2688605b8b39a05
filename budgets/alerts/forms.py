from typing import Any

from django import forms

from accounts.alerts import KINDS
from budgets.alerts.models import Channel


class ChannelForm(forms.Form):
    name = forms.CharField(max_length=64)
    # A password field is never filled in again, so the URL reaches no page.
    url = forms.CharField(label="URL", widget=forms.PasswordInput({"autocomplete": "off"}))
    email = forms.EmailField(label="Email address", max_length=254)
    kinds = forms.MultipleChoiceField(
        label="Send when",
        choices=list(KINDS.items()),
        widget=forms.CheckboxSelectMultiple,
        error_messages={"required": "Choose at least one."},
    )

    def __init__(self, data: Any, channel: Channel, *, is_new: bool) -> None:
        initial = {"name": channel.name, "email": channel.target, "kinds": channel.kinds or list(KINDS)}
        super().__init__(data, initial=initial)
        url = self.fields["url"]
        url.required = is_new
        url.help_text = "It is stored encrypted and never shown again." if is_new else "Leave it empty to keep the URL."
        if channel.type == Channel.Type.WEBHOOK and not is_new:
            url.help_text += " Entering one also replaces the signing secret."
        del self.fields["url" if channel.type == Channel.Type.EMAIL else "email"]

    def clean_kinds(self) -> list[str] | None:
        kinds: list[str] = self.cleaned_data["kinds"]
        return None if set(kinds) == set(KINDS) else kinds
