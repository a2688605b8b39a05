"""The forms of the Spend and limits panel."""

from typing import Any

from django import forms

from accounts.fields import CountField, DollarField
from accounts.money import parse_count
from budgets.models import SpendPolicy
from budgets.policies import DEFAULT_WARN_PERCENT, PERIOD_WORDS
from budgets.spend import scope_label
from models_app.inputs import PROFILE_ID_PATTERN

PERIODS = {"day": "Daily (UTC day)", "month": "Monthly (UTC month)"}


class PercentField(CountField):
    parse = staticmethod(lambda typed: parse_count(typed.strip().removesuffix("%")))


class ScopeForm(forms.Form):
    """Which limit is meant. An empty profile id means the whole account."""

    profile_id = forms.RegexField(PROFILE_ID_PATTERN, label="Applies to", required=False, widget=forms.HiddenInput)
    period = forms.ChoiceField(label="Period", choices=PERIODS, initial="day", widget=forms.HiddenInput)

    def __init__(self, data: Any = None, *, names: dict[str, str], initial: dict[str, Any] | None = None) -> None:
        # The prefix keeps these ids apart from those of the page's dialogs.
        super().__init__(data, initial=initial, auto_id="spend_%s")
        self.names = names

    @property
    def scope(self) -> str:
        return scope_label(self["profile_id"].value(), self.names)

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

    def __init__(self, data: Any = None, *, names: dict[str, str], initial: dict[str, Any] | None = None) -> None:
        super().__init__(data, names=names, initial=initial)
        # A profile that was deleted meanwhile stays chosen, or its limit would silently become the account's.
        profile_ids = dict.fromkeys(filter(None, [*names, self["profile_id"].value()]))
        choices = [("", "All runs (account)"), *((one, scope_label(one, names)) for one in profile_ids)]
        self.fields["profile_id"].widget = forms.Select(choices=choices)
        self.fields["period"].widget = forms.Select(choices=list(PERIODS.items()))


class EditForm(OpenedForm, AmountsForm):
    mode = "edit"


class DeleteForm(OpenedForm):
    mode = "delete"


def limit_form(policy: SpendPolicy | None, *, names: dict[str, str], otherwise: dict[str, Any]) -> AmountsForm:
    """The form that edits `policy` as it is stored, or that adds one with the values in `otherwise`."""
    if policy is None:
        return AddForm(names=names, initial=otherwise)
    opened = {"policy_id": policy.pk, "expected_generation": policy.generation, "profile_id": policy.subject}
    return EditForm(names=names, initial={**vars(policy), **opened})
