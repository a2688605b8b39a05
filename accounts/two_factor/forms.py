from typing import Any

from allauth.account.adapter import get_adapter
from allauth.mfa.base.forms import AuthenticateForm
from allauth.mfa.totp.internal.auth import generate_totp_secret, validate_totp_code
from django import forms

from accounts.models import Member

CODE_INPUT = {"autocomplete": "one-time-code", "inputmode": "numeric", "class": "mono"}


class CodeForm(AuthenticateForm):  # type: ignore[misc]
    """Allauth throttles it, and takes each code only once."""

    code = forms.CharField(
        max_length=32,
        help_text="From your authenticator app, or one of your recovery codes.",
        widget=forms.TextInput({**CODE_INPUT, "autofocus": True}),
    )


class TurnOnForm(forms.Form):
    # It travels with the form, since allauth's way would leave it unencrypted in the session table.
    secret = forms.RegexField(r"^[A-Z2-7]{32}\Z", widget=forms.HiddenInput)
    code = forms.CharField(label="Code from the app", max_length=32, widget=forms.TextInput(CODE_INPUT))
    password = forms.CharField(
        label="Your password", strip=False, widget=forms.PasswordInput({"autocomplete": "current-password"})
    )

    def __init__(self, data: Any, *, user: Member) -> None:
        super().__init__(data, initial={"secret": generate_totp_secret()})
        self.user = user
        if not user.has_usable_password():
            del self.fields["password"]

    def clean_code(self) -> None:
        secret = self.cleaned_data.get("secret")
        if not (secret and validate_totp_code(secret, self.cleaned_data["code"])):
            raise forms.ValidationError("That is not the code that the app shows now. Check the phone's clock.")

    def clean_password(self) -> None:
        if not get_adapter().reauthenticate(self.user, self.cleaned_data["password"]):
            raise forms.ValidationError("The password is wrong.")
