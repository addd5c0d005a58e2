"""The form and the fields that every page shares."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from django import forms

from webhooks.contract import typed_input
from webhooks.contract.refusals import Conflict, Invalid, Refusal, TooLarge


class Form(forms.Form):
    @contextmanager
    def showing_refusals(self) -> Iterator[None]:
        """Show a refusal from a use case beside the field that it names."""
        try:
            yield
        except (Invalid, TooLarge, Conflict) as refusal:
            self.refuse(refusal)

    def refuse(self, refusal: Refusal) -> None:
        name, _, part = refusal.field.partition(".")
        if name in self.fields:
            self.add_error(name, sentence(f"“{part}”" if part else "This", refusal))
        else:
            self.add_error(None, sentence(refusal.field, refusal))


def sentence(subject: object, refusal: Refusal) -> str:
    """Most reasons are worded to follow their field's name."""
    follows = refusal.reason.partition(" ")[0].isalpha() and refusal.reason[0].islower()
    return f"{subject} {refusal.reason}" if follows else refusal.reason


class Moment(forms.Field):
    """A date or a time, as the API reads them."""

    def __init__(self, *, end: bool = False, **options: Any) -> None:
        self.end = end
        super().__init__(**options)

    def to_python(self, value: Any) -> datetime | None:
        if typed_input.is_blank(value):
            return None
        try:
            return typed_input.moment(value, "", end=self.end)
        except Invalid as refusal:
            raise forms.ValidationError(sentence("This", refusal)) from None


class WholeNumber(forms.Field):
    """Django's own field would read 1.000, which is a thousand to many, as 1."""

    widget = forms.TextInput({"inputmode": "numeric"})

    def to_python(self, value: Any) -> int | None:
        if typed_input.is_blank(value):
            return None
        if not re.fullmatch(r"\d{1,18}", digits := str(value).strip()):
            raise forms.ValidationError("Write a whole number with digits only, such as 1000.")
        return int(digits)


def choice(choices: Any = (), **options: Any) -> forms.TypedChoiceField:
    """One of a list, or None."""
    return forms.TypedChoiceField(choices=choices, required=False, empty_value=None, **options)
