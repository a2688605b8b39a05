"""The forms of the Spend and limits panel."""

import re
from typing import Any

from django import forms

from accounts.fields import CountField, DollarField, IdField
from accounts.ids import ID_PATTERN, MAX_ID_LENGTH
from accounts.money import parse_count
from budgets.models import SpendPolicy
from budgets.policies import DEFAULT_WARN_PERCENT, PERIOD_WORDS, WHOLE_ACCOUNT
from budgets.rules import scopes
from budgets.rules.scopes import Owner
from budgets.spend import Names

# The choice that asks for a customer's id.
A_CUSTOMER = "customer"
OWNER = re.compile(f"(profile|key|customer):(.{{1,{MAX_ID_LENGTH}}})")
PERIODS = {"day": "Daily (UTC day)", "month": "Monthly (UTC month)"}


class PercentField(CountField):
    parse = staticmethod(lambda typed: parse_count(typed.strip().removesuffix("%")))


def owner_text(owner: Owner) -> str:
    """An owner as a form carries it: "profile:fast", or nothing for the whole account."""
    return ":".join(owner) if owner[1] else ""


def owner_from(text: str | None) -> Owner | None:
    if not text:
        return WHOLE_ACCOUNT
    match = OWNER.fullmatch(text) if re.match(ID_PATTERN, text) else None
    return (match[1], match[2]) if match else None


class ScopeForm(forms.Form):
    """Which limit is meant."""

    # Not trimmed: spaces at the ends of a customer's id make it another customer.
    owner = forms.CharField(label="Applies to", required=False, strip=False, widget=forms.HiddenInput)
    period = forms.ChoiceField(label="Period", choices=PERIODS, initial="day", widget=forms.HiddenInput)

    def __init__(self, data: Any = None, *, names: Names, initial: dict[str, Any] | None = None) -> None:
        # The prefix keeps these ids apart from those of the page's dialogs.
        super().__init__(data, initial=initial, auto_id="spend_%s")
        self.names = names

    def clean_owner(self) -> Owner:
        if owner := owner_from(self.cleaned_data["owner"]):
            return owner
        raise forms.ValidationError("Choose what the limit applies to.")

    @property
    def scope(self) -> str:
        owner = getattr(self, "cleaned_data", {}).get("owner") or owner_from(self["owner"].value())
        return self.names.label(owner) if owner else ""

    @property
    def period_word(self) -> str:
        return PERIOD_WORDS.get(self["period"].value(), "")


class OpenedForm(ScopeForm):
    """Carries the version of the limit that someone saw, so that nobody overwrites or deletes another unseen."""

    policy_id = forms.CharField(widget=forms.HiddenInput)
    expected_generation = forms.IntegerField(widget=forms.HiddenInput)


class AmountsForm(ScopeForm):
    limit_micros = DollarField(label="Limit (USD)")
    warn_percent = PercentField(label="Warn at (% of limit)", highest=100, initial=DEFAULT_WARN_PERCENT)


class AddForm(AmountsForm):
    mode = "add"
    field_order = ["owner", "customer_id"]

    customer_id = IdField(label="Customer id", required=False)

    def __init__(self, data: Any = None, *, names: Names, initial: dict[str, Any] | None = None) -> None:
        super().__init__(data, names=names, initial=initial)
        owners = [(scopes.PROFILE, profile_id) for profile_id in names.profiles]
        owners += [(scopes.KEY, key.pk) for key in names.keys.values() if key.status == "active"]
        # A profile that was deleted meanwhile stays chosen, or its limit would silently become the account's.
        owners.append(owner_from(self["owner"].value()) or WHOLE_ACCOUNT)
        named = {owner_text(owner): names.label(owner) for owner in owners if owner != WHOLE_ACCOUNT}
        choices = {"": "All runs (account)", **named, A_CUSTOMER: "A customer…"}
        self.fields["owner"].widget = forms.Select(choices=list(choices.items()))
        self.fields["period"].widget = forms.Select(choices=list(PERIODS.items()))

    def clean_owner(self) -> Owner:
        return (scopes.CUSTOMER, "") if self.cleaned_data["owner"] == A_CUSTOMER else super().clean_owner()

    def clean(self) -> None:
        customer_id = self.cleaned_data.pop("customer_id", None)
        if self["owner"].value() == A_CUSTOMER:
            self.cleaned_data["owner"] = (scopes.CUSTOMER, customer_id)
            if customer_id == "":
                self.add_error("customer_id", "Enter the customer_id that its calls pass.")


class EditForm(OpenedForm, AmountsForm):
    mode = "edit"


class DeleteForm(OpenedForm):
    mode = "delete"


def limit_form(policy: SpendPolicy | None, *, names: Names, otherwise: dict[str, Any]) -> AmountsForm:
    """The form that edits `policy` as it is stored, or that adds one with the values in `otherwise`."""
    if policy is None:
        return AddForm(names=names, initial=otherwise)
    opened: dict[str, Any] = {"policy_id": policy.pk, "expected_generation": policy.generation}
    opened["owner"] = owner_text((policy.scope, policy.subject))
    return EditForm(names=names, initial={**vars(policy), **opened})
