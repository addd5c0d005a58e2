"""What to withdraw. The form is valid only once the preview of those very events has been shown."""

import re
from functools import cached_property
from typing import Any
from uuid import UUID

from django import forms
from django.http import QueryDict

from webhooks.admin import fields
from webhooks.contract import typed_input
from webhooks.contract.refusals import Refusal
from webhooks.forms import errors
from webhooks.support import withdrawals, wording

_SCOPE = ("since", "until", "type", "merchant", "ids")
_REASON_HELP = "It goes into the audit log. Merchants never see it."


class EventIds(forms.Field):
    """Ids as they are pasted from a column, a log or a JSON list."""

    widget = forms.Textarea({"rows": 3})

    def to_python(self, value: Any) -> list[UUID] | None:
        ids = []
        for word in re.findall(r"""[^\s,;"'\[\]]+""", typed_input.unpadded(value or "")):
            try:
                ids.append(typed_input.uuid(word, ""))
            except Refusal:
                raise forms.ValidationError(f"“{word[:50]}” is not a whole event id.") from None
        return ids or None


class WithdrawalReason(forms.Form):
    reason = fields.Line(
        "Reason", required=True, limit=withdrawals.LONGEST_REASON, help_text=_REASON_HELP
    )


class WithdrawalForm(forms.Form):
    since = fields.Moment("From", help_text="In UTC.")
    until = fields.Moment("Until", end=True, help_text="It cannot be in the future.")
    type = fields.Line("Type", "every type")
    merchant = fields.MerchantId()
    ids = EventIds(
        label="Or event ids",
        required=False,
        help_text=f"Up to {withdrawals.MOST_IDS:,}, in place of the fields above.",
    )
    reason = fields.Line("Reason", limit=withdrawals.LONGEST_REASON, help_text=_REASON_HELP)

    def __init__(self, data: QueryDict | None, initial: dict[str, str]) -> None:
        super().__init__(data, initial=initial)
        self.preview: withdrawals.Preview | None = None

    def clean(self) -> None:
        if self.errors:
            return
        try:
            self.preview = withdrawals.preview(self.scope)
        except Refusal as refusal:
            errors.add(self, refusal)
            return
        if self.confirmed and not self.cleaned_data["reason"]:
            self.add_error("reason", "Give a reason.")
        elif not self.confirmed and self.data.get("previewed"):
            self.add_error(None, "Nothing has been withdrawn, because the preview has changed.")

    def is_valid(self) -> bool:
        return super().is_valid() and self.confirmed

    @cached_property
    def scope(self) -> withdrawals.Scope:
        return withdrawals.Scope(**{name: self.cleaned_data[name] for name in _SCOPE})

    @property
    def count(self) -> int:
        return self.preview.events if self.preview else 0

    @property
    def confirmed(self) -> bool:
        return bool(self.count) and self.data.get("previewed") == self.hidden["previewed"]

    @property
    def hidden(self) -> dict[str, str]:
        """The count that is on the screen, and what it is a count of."""
        return {"previewed": f"{self.count} {self.scope}"} if self.count else {}

    @property
    def button(self) -> str:
        return f"Withdraw {wording.counted(self.count, 'event')}" if self.count else "Preview"
