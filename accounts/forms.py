from django import forms

from accounts.fields import DollarField, IdField, limit_or_none
from accounts.keys import DEFAULT_DAILY_LIMIT_MICROS, DEFAULT_RUN_CEILING_MICROS, PROFILE_ID_PATTERN


class AccountForm(forms.Form):
    name = forms.CharField(label="Account name", max_length=100)
    email = forms.EmailField(label="Owner's email", max_length=254)


class FirstOwnerForm(forms.Form):
    email = forms.EmailField(max_length=254, widget=forms.EmailInput({"autocomplete": "email", "autofocus": True}))
    password = forms.CharField(
        strip=False,
        help_text="At least 10 characters.",
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
    )
    account_name = forms.CharField(max_length=100, initial="My account", help_text="Your team or company.")


class KeyForm(forms.Form):
    label = forms.CharField(max_length=64, help_text="Where the key will be used.")
    scope = forms.ChoiceField(
        choices=[
            ("agent", "Agent: spends, reads, opens runs and lowers its own"),
            ("admin", "Admin: also raises ceilings and sets customers' limits"),
        ],
    )
    expires_in_days = forms.TypedChoiceField(
        label="Expires",
        required=False,
        coerce=int,
        empty_value=None,
        choices=[("", "Never"), (1, "In a day"), (30, "In 30 days"), (90, "In 90 days"), (365, "In a year")],
    )
    daily_limit_micros = DollarField(
        label="Daily limit (USD)",
        required=False,
        lowest=0,
        initial=DEFAULT_DAILY_LIMIT_MICROS,
        help_text="For all of this key's dollar runs together, per UTC day.",
    )
    no_daily_limit = forms.BooleanField(required=False)
    default_run_ceiling_micros = DollarField(
        label="Default run ceiling (USD)",
        initial=DEFAULT_RUN_CEILING_MICROS,
        help_text="For runs that the model gateway opens.",
    )
    default_profile_id = forms.RegexField(
        PROFILE_ID_PATTERN,
        label="Default profile (optional)",
        required=False,
        strip=True,
        help_text="A profile's ID. It serves model calls that name no profile.",
        error_messages={"invalid": "A profile's ID has only letters, digits, dots, hyphens and underscores."},
    )
    wait_seconds = forms.TypedChoiceField(
        label="When a model call reaches its run's ceiling",
        required=False,
        coerce=int,
        empty_value=None,
        choices=[
            ("", "Refuse it at once"),
            (240, "Wait up to 4 minutes for an approval"),
            (3600, "Wait up to an hour"),
        ],
    )
    customer_id = IdField(label="Customer (optional)", required=False, help_text="For calls that name no customer.")

    def clean_wait_seconds(self) -> int:
        return self.cleaned_data["wait_seconds"] or 0

    def clean(self) -> None:
        limit_or_none(self, "daily_limit_micros", "no_daily_limit")
