"""The range of a recovery. It is valid only once its count has been shown."""

from datetime import datetime, timedelta
from functools import cached_property
from typing import Annotated, Any

import msgspec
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
from webhooks.reporting.capped_counts import CappedCount
from webhooks.support import explanations, wording

_RANGE = ("since", "until", "type")
_Shown = tuple[Annotated[datetime, msgspec.Meta(tz=True)], CappedCount]


class RecoveryForm(forms.Form):
    since = fields.Moment("From", required=True, help_text="In UTC. A date alone will do.")
    until = fields.Moment("Until", end=True, help_text="Leave it empty to go up to this moment.")

    def __init__(self, endpoint: Endpoint, data: QueryDict | None = None) -> None:
        self.endpoint, self.now = endpoint, timezone.now()
        earliest = replay.missed(endpoint).since if data is None else None
        since = max(earliest or self.now - timedelta(days=1), replay.window_start())
        super().__init__(data, initial={"since": f"{since:%Y-%m-%d %H:%M:%S}"})
        types = [(name, name) for name in Catalogue.of(endpoint).names]
        self.fields["type"] = fields.choice(
            [("", "All that it subscribes to"), *types], label="Type"
        )

    def clean(self) -> dict[str, Any]:
        if self.errors:
            return self.cleaned_data
        since, until, type = map(self.cleaned_data.get, _RANGE)
        try:
            replay.check_recovery(self.endpoint, since, until, type)  # type: ignore[arg-type]
        except Invalid as refusal:
            errors.add(self, refusal)
            return self.cleaned_data
        if self.data.get("counted") != self._typed() or not (shown := self._shown()):
            raise forms.ValidationError(
                "Nothing has been sent yet. Here is the count for this range."
            )
        counted_at, count = shown
        # The endpoint may want more than it did. What has come or died since is left out.
        if not count.capped and self._count(counted_at).value > count.value:
            raise forms.ValidationError("Nothing has been sent yet, because the count has grown.")
        _, end, _ = self._range(counted_at)
        return self.cleaned_data | {"until": end, "counted_at": counted_at}

    @cached_property
    def count(self) -> CappedCount | None:
        """None while a field is wrong."""
        if any(self[name].errors for name in _RANGE):
            return None
        return self._count(self.now)

    @property
    def hidden(self) -> dict[str, str]:
        shown = msgspec.json.encode((self.now, self.count)).decode()
        return {"counted": self._typed(), "shown": shown} if self.count else {}

    @property
    def summary(self) -> str:
        if self.count is None:
            return ""
        if not self.count:
            return f"The endpoint has missed nothing in this range.{self._withdrawn()}"
        said = f"The endpoint has missed {wording.counted(self.count, 'event')} in this range."
        if self.count.capped:
            found = wording.counted(self.count.value, "missed event")
            said = (
                f"This range is too long to count. Its start has {found}, and the recovery goes on "
                "to its end."
            )
        if hold := explanations.of_hold(self.endpoint):
            said += f" What is recovered will be {hold}."
        return said + self._withdrawn()

    @property
    def button(self) -> str:
        if not self.count:
            return "Count"
        if self.count.capped:
            return "Recover the whole range"
        return f"Recover {wording.counted(self.count, 'event')}"

    def _shown(self) -> tuple[datetime, CappedCount] | None:
        """When the count on the posted page was made, and what it was."""
        try:
            time, count = msgspec.json.decode(self.data.get("shown", ""), type=_Shown)
        except msgspec.DecodeError:
            return None
        return min(time, self.now), count

    def _count(self, at: datetime) -> CappedCount:
        since, end, type = self._range(at)
        if since >= end:
            return CappedCount(0)
        with slow_calls.admit(self.endpoint.merchant_id):
            return replay.count_recoverable(self.endpoint, since, end, type, at)

    def _range(self, at: datetime) -> tuple[datetime, datetime, str | None]:
        since, until, type = (self.fields[name].clean(self[name].value()) for name in _RANGE)
        return since, min(until or at, at), type

    def _withdrawn(self) -> str:
        """A further sentence, if withdrawn events are left out of a count that is complete."""
        events = replay.events_in(self.endpoint, *self._range(self.now))
        if self.count and self.count.capped:
            return ""
        count = replay.count_withdrawn(self.endpoint, events)
        return f" {wording.skipping_withdrawn(count)}" if count else ""

    def _typed(self) -> str:
        return "|".join(typed_input.unpadded(self[name].value() or "") for name in _RANGE)
