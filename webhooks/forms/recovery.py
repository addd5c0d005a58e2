"""The range of a recovery. It is valid only once its count has been shown."""

from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from django import forms
from django.http import QueryDict
from django.utils import timezone

from webhooks.catalogue import Catalogue
from webhooks.contract import typed_input
from webhooks.contract.refusals import Invalid
from webhooks.forms import errors, fields
from webhooks.history import replay
from webhooks.http import slow_calls
from webhooks.models import Endpoint
from webhooks.reporting.capped_counts import MOST_COUNTED, CappedCount
from webhooks.support import explanations, wording

_RANGE = ("since", "until", "type")


class RecoveryForm(forms.Form):
    since = fields.Moment("From", required=True, help_text="In UTC. A date alone will do.")
    until = fields.Moment("Until", end=True, help_text="Leave it empty to go up to this moment.")

    def __init__(self, endpoint: Endpoint, data: QueryDict | None = None) -> None:
        self.endpoint, self.now = endpoint, timezone.now()
        earliest = replay.missed(endpoint).since if data is None else None
        since = max(earliest or self.now - timedelta(days=1), replay.window_start())
        super().__init__(data, initial={"since": f"{since:%Y-%m-%d %H:%M:%S}"})
        types = [(name, name) for name in Catalogue(endpoint.merchant_id).names]
        self.fields["type"] = fields.choice(
            [("", "All that it subscribes to"), *types], label="Type"
        )

    def clean(self) -> dict[str, Any]:
        if self.errors:
            return self.cleaned_data
        since, until, type = map(self.cleaned_data.get, _RANGE)
        try:
            replay.check_range(self.endpoint.merchant_id, since, until, type)  # type: ignore[arg-type]
        except Invalid as refusal:
            errors.add(self, refusal)
            return self.cleaned_data
        counted_at, _, counted = self.data.get("counted", "").partition(" ")
        if counted != self._typed():
            raise forms.ValidationError(
                "Nothing has been sent yet. Here is the count for this range."
            )
        # Events that have come since were not in the count.
        end = self.fields["until"].clean(counted_at)
        return self.cleaned_data | {"until": min(filter(None, (until, end, self.now)))}

    @cached_property
    def count(self) -> CappedCount | None:
        """None while a field is wrong."""
        if any(self[name].errors for name in _RANGE):
            return None
        since, end, type = self._range()
        if since >= end:
            return CappedCount(0)
        with slow_calls.admit(self.endpoint.merchant_id):
            return replay.count_recoverable(self.endpoint, since, end, type)

    @property
    def hidden(self) -> dict[str, str]:
        return {"counted": f"{self.now.isoformat()} {self._typed()}"} if self.count else {}

    @property
    def summary(self) -> str:
        if self.count is None:
            return ""
        if not self.count:
            return f"The endpoint has missed nothing in this range.{self._withdrawn()}"
        said = f"The endpoint has missed {wording.counted(self.count, 'event')} in this range."
        if self.count.capped:
            said += f" Only the range's first {MOST_COUNTED:,} events have been checked so far."
        if hold := explanations.of_hold(self.endpoint):
            said += f" What is recovered will be {hold}."
        return said + self._withdrawn()

    @property
    def button(self) -> str:
        return f"Recover {wording.counted(self.count, 'event')}" if self.count else "Count"

    def _range(self) -> tuple[datetime, datetime, str | None]:
        since, until, type = (self.fields[name].clean(self[name].value()) for name in _RANGE)
        return since, min(until or self.now, self.now), type

    def _withdrawn(self) -> str:
        """A further sentence, if withdrawn events are left out of a count that is complete."""
        events = replay.events_in(self.endpoint.merchant_id, *self._range())
        if self.count and self.count.capped:
            return ""
        count = replay.count_withdrawn(self.endpoint, events)
        return f" {wording.skipping_withdrawn(count)}" if count else ""

    def _typed(self) -> str:
        return "|".join(typed_input.unpadded(self[name].value() or "") for name in _RANGE)
