"""The form and the fields that every page shares."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django import forms

from webhooks.contract import typed_input
from webhooks.contract.refusals import Conflict, Invalid, Refusal, TooLarge
from webhooks.forms import errors


class Form(forms.Form):
    @contextmanager
    def showing_refusals(self) -> Iterator[None]:
        """Show a refusal from a use case beside the field that it names."""
        try:
            yield
        except (Invalid, TooLarge, Conflict) as refusal:
            self.refuse(refusal)

    def refuse(self, refusal: Refusal) -> None:
        errors.add(self, refusal)


class WholeNumber(forms.Field):
    """Django's own field would read 1.000, which is a thousand to many, as 1."""

    widget = forms.TextInput({"inputmode": "numeric"})

    def to_python(self, value: Any) -> int | None:
        if typed_input.is_blank(value):
            return None
        if not re.fullmatch(r"\d{1,18}", digits := str(value).strip()):
            raise forms.ValidationError("Write a whole number with digits only, such as 1000.")
        return int(digits)
