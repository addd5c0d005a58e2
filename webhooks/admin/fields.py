"""The fields of the filters above the lists."""

from collections.abc import Iterable
from typing import Any
from uuid import UUID

from django import forms

from merchants.models import Merchant
from webhooks.contract.refusals import Invalid
from webhooks.forms.fields import Line, Moment, RangeForm
from webhooks.support import pasted_text, search

__all__ = ["Filters", "Id", "Line", "MerchantId", "Moment", "OneOf"]


class MerchantId(Line):
    """Typed, since there are too many merchants for a drop-down."""

    def __init__(self, label: str = "Merchant", **options: Any) -> None:
        super().__init__(label, "id, name or email", **options)

    def read(self, text: str) -> str:
        exact = Merchant.objects.filter(id=text) or Merchant.objects.filter(name__iexact=text)
        named = {merchant.id for merchant in exact} or search.merchant_ids(text)
        if len(named) > 1:
            raise forms.ValidationError(f"Several merchants match “{text}”. Give the id.")
        if not named:
            raise forms.ValidationError(f"No merchant has the id, name or email “{text}”.")
        return named.pop()


class Id(Line):
    """One id, whatever label or punctuation is pasted with it."""

    def __init__(self, label: str) -> None:
        super().__init__(label, "id")

    def read(self, text: str) -> UUID:
        ids = pasted_text.ids(pasted_text.PastedText(text).terms)
        if len(ids) != 1:
            raise Invalid("must be a whole id, 32 letters and digits.")
        return next(iter(ids))


class OneOf(forms.ChoiceField):
    def __init__(self, label: str, choices: Iterable[tuple[str, Any]], blank: str = "Any") -> None:
        super().__init__(label=label, required=False, choices=[("", blank), *choices])


class Reason(forms.Form):
    reason = Line("Reason", required=True, help_text="It goes into the audit log.")


class Filters(RangeForm):
    """A list's filters. Offer only those that an index serves, or that are on a small table."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.label_suffix = ""

    @property
    def wanted(self) -> dict[str, Any]:
        return {name: value for name, value in self.cleaned_data.items() if value}
