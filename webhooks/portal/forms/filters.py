"""An endpoint's predicates, as rows of fields."""

import csv
import re
from typing import Any

from django import forms
from django.http import QueryDict

from webhooks.contract import predicates
from webhooks.contract.predicates import Predicate

_STRAIGHT_QUOTES = str.maketrans("“”„", '"""')


class FilterRow(forms.Form):
    field = forms.CharField(
        required=False,
        widget=forms.TextInput({"list": "fields", "placeholder": "Field", "autocapitalize": "off"}),
    )
    op = forms.ChoiceField(
        label="Comparison", choices=list(predicates.OPERATORS.items()), required=False
    )
    value = forms.CharField(
        required=False, widget=forms.TextInput({"placeholder": "Value", "autocapitalize": "off"})
    )
    type = forms.ChoiceField(required=False)

    def __init__(
        self, data: QueryDict | None, number: int, saved: Predicate | None, types: list[str]
    ) -> None:
        self.saved = saved
        initial = {**saved.stored(), "value": _spell(saved)} if saved else {"op": "eq"}
        super().__init__(data, prefix=f"filter{number}", initial=initial)
        scopes = sorted({*types, initial.get("type", "")} - {""})
        self.fields["type"].choices = [("", "for any type"), *((s, f"for {s}") for s in scopes)]  # type: ignore[attr-defined]
        for name, field in self.fields.items():
            field.widget.attrs["aria-label"] = f"{self[name].label} of condition {number}"

    @property
    def in_use(self) -> bool:
        return any(str(self[name].value() or "").strip() for name in ("field", "value"))

    def clean_value(self) -> str | list[str]:
        typed: str = self.cleaned_data["value"]
        text = typed.translate(_STRAIGHT_QUOTES)
        listed = self.cleaned_data.get("op") in predicates.WITH_A_LIST
        if not listed and not text.startswith('"'):
            return typed
        try:
            [values] = csv.reader([text], skipinitialspace=True, strict=True)
        except csv.Error:
            raise forms.ValidationError("Check the quotes around this value.") from None
        if ";" in re.sub('"[^"]*"', "", text):
            raise forms.ValidationError(
                "Put commas between values, and quotes around any with a ;."
            )
        values = [value for value in values if value.strip()]
        return values[0] if not listed and len(values) == 1 else values

    def predicate(self) -> dict[str, Any]:
        """A predicate that was not edited keeps the JSON types of its values."""
        return self.saved.stored() if self.saved and not self.has_changed() else self.cleaned_data


def _spell(predicate: Predicate) -> str:
    texts = (str(v).lower() if isinstance(v, bool) else str(v) for v in predicate.values)
    return ", ".join(
        '"{}"'.format(text.replace('"', '""')) if re.search('[,;"]', text) else text
        for text in texts
    )
