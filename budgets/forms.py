from typing import Any

from django import forms

from accounts.fields import CountField, DollarField, IdField, limit_or_none
from budgets.models import Budget
from budgets.rules.rows import USD
from budgets.services import MAX_UNITS


def amount_field(label: str, unit: str, **options: Any) -> forms.Field:
    if unit == USD:
        return DollarField(label=f"{label} (USD)", **options)
    return CountField(label=f"{label} ({'units' if unit == 'unit' else 'tokens'})", **{"highest": MAX_UNITS, **options})


class OpenRunForm(forms.Form):
    task_ref = IdField(label="Run", help_text="The task_ref that your code will pass.")
    agent_id = IdField(label="Agent (optional)", required=False, help_text="A label. The first call fills it in.")
    unit = forms.ChoiceField(
        label="Counted in",
        choices=[("unit", "Units that you define"), ("token", "Tokens"), (USD, "US dollars")],
        help_text="This cannot change later.",
    )

    def __init__(self, data: Any) -> None:
        super().__init__(data)
        self.fields["ceiling"] = amount_field("Ceiling", self.data.get("unit", "unit"))
        self.fields["ceiling"].label = "Ceiling"


class CeilingForm(forms.Form):
    def __init__(self, data: Any, *, unit: str, ceiling: int | None) -> None:
        super().__init__(data)
        help_text = "A ceiling below what is spent and held refuses every further call."
        self.fields["ceiling"] = amount_field("Ceiling", unit, initial=ceiling, lowest=0, help_text=help_text)


class CustomerLimitForm(forms.Form):
    customer_id = IdField(label="Customer", help_text="Calls that name no customer count for “default”.")
    limit = CountField(
        label="Limit (units)",
        required=False,
        lowest=0,
        highest=MAX_UNITS,
        help_text="A lifetime total, which never resets. 0 refuses every call in units or tokens.",
    )
    no_limit = forms.BooleanField(required=False)

    def __init__(self, data: Any, *, customer: Budget | None) -> None:
        super().__init__(data)
        if customer:
            # Not trimmed, as a typed one is: spaces at its ends make it another customer.
            self.fields["customer_id"] = IdField(label="Customer", initial=customer.subject, disabled=True, strip=False)
            self.fields["limit"].initial = customer.limit

    def clean(self) -> None:
        limit_or_none(self, "limit", "no_limit")
