"""Fields that read what people paste by the same rules as the API."""

from datetime import datetime
from typing import Any

from django import forms

from webhooks.contract import typed_input
from webhooks.contract.refusals import Refusal
from webhooks.forms import errors


class Line(forms.Field):
    """One line of text, or None."""

    def __init__(
        self,
        label: str,
        hint: str = "",
        *,
        required: bool = False,
        limit: int = 1000,
        **options: Any,
    ):
        widget = forms.TextInput({"placeholder": hint} if hint else {})
        super().__init__(label=label, required=required, widget=widget, **options)
        self.limit = limit

    def to_python(self, value: Any) -> Any:
        try:
            text = typed_input.line(value or "", "", self.limit)
            return self.read(text) if text else None
        except Refusal as refusal:
            raise forms.ValidationError(errors.sentence(self.label, refusal.reason)) from None

    def read(self, text: str) -> Any:
        return text


class Moment(Line):
    def __init__(self, label: str, *, end: bool = False, **options: Any) -> None:
        super().__init__(label, "YYYY-MM-DD hh:mm", **options)
        self.end = end

    def read(self, text: str) -> datetime:
        return typed_input.moment(text, "", end=self.end)


class RangeForm(forms.Form):
    """A form whose fields `since` and `until`, if it has both, must be in that order."""

    def clean(self) -> None:
        since, until = self.cleaned_data.get("since"), self.cleaned_data.get("until")
        if since and until and since >= until:
            self.add_error("until", "The end must be after the start.")


def choice(choices: Any = (), **options: Any) -> forms.TypedChoiceField:
    """One of a list, or None."""
    return forms.TypedChoiceField(choices=choices, required=False, empty_value=None, **options)
