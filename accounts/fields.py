"""Form fields that take amounts and ids as people type them."""

from collections.abc import Callable
from typing import Any

from django import forms
from django.core.validators import RegexValidator
from django.forms.renderers import TemplatesSetting

from accounts.ids import ID_PATTERN, ID_RULE, MAX_ID_LENGTH
from accounts.money import MAX_MICROS, format_dollars, parse_count, parse_dollars


class FormRenderer(TemplatesSetting):
    form_template_name = "parts/form.html"
    field_template_name = "parts/field.html"


class AmountField(forms.Field):
    parse: Callable[[str], int]
    show: Callable[[int], str]

    def __init__(self, *, lowest: int = 1, highest: int, **kwargs: Any) -> None:
        self.lowest, self.highest = lowest, highest
        kwargs.setdefault("widget", forms.TextInput({"inputmode": "decimal", "autocomplete": "off"}))
        super().__init__(**kwargs)

    def to_python(self, value: Any) -> int | None:
        if not str(value or "").strip():
            return None
        try:
            amount = self.parse(str(value))
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None
        if not self.lowest <= amount <= self.highest:
            raise forms.ValidationError(f"Enter an amount from {self.show(self.lowest)} to {self.show(self.highest)}.")
        return amount

    def prepare_value(self, value: Any) -> Any:
        return self.show(value).lstrip("$").replace(",", "") if isinstance(value, int) else value


class DollarField(AmountField):
    """Typed in dollars; its initial and cleaned values are micro-dollars."""

    parse = staticmethod(parse_dollars)
    show = staticmethod(format_dollars)

    def __init__(self, *, highest: int = MAX_MICROS, **kwargs: Any) -> None:
        super().__init__(highest=highest, **kwargs)


class CountField(AmountField):
    parse = staticmethod(parse_count)
    show = staticmethod("{:,}".format)


class IdField(forms.CharField):
    default_validators = [RegexValidator(ID_PATTERN, f"Enter {ID_RULE}.")]

    def __init__(self, **kwargs: Any) -> None:
        kwargs.setdefault("widget", forms.TextInput({"autocomplete": "off", "spellcheck": "false", "class": "mono"}))
        super().__init__(max_length=MAX_ID_LENGTH, **kwargs)


def limit_or_none(form: forms.Form, field: str, checkbox: str) -> None:
    """For `clean`: only a tick in the checkbox means "no limit". An empty field never does."""
    if form.cleaned_data.pop(checkbox, False):
        form.cleaned_data[field] = None
    elif form.cleaned_data.get(field, 0) is None:
        form.add_error(field, f"Enter a limit, or tick {form[checkbox].label}.")
