"""The small forms: a sample, a rotation and the addresses for notices."""

import re
from datetime import timedelta
from typing import Any

from django import forms
from django.http import QueryDict

from webhooks.catalogue import Catalogue
from webhooks.forms.editing import Editing
from webhooks.forms.fields import choice
from webhooks.messaging import notice_addresses
from webhooks.models import Endpoint
from webhooks.models.endpoint import MAX_OVERLAP_SECONDS
from webhooks.portal import endpoint_summary
from webhooks.portal.forms.base import Form
from webhooks.support import wording

_OVERLAPS = {2 * 3600, 86_400, MAX_OVERLAP_SECONDS}


class SampleForm(Form):
    def __init__(self, endpoint: Endpoint, data: QueryDict | None = None) -> None:
        super().__init__(data)
        catalogue = Catalogue()
        names = catalogue.names
        self.fields["event_type"] = forms.ChoiceField(
            label="Event type",
            choices=[(name, name) for name in names],
            initial=next(filter(endpoint.wants, names), None),
        )
        numbers = sorted({number for name in names for number in catalogue.type(name).schemas})
        if len(numbers) > 1:
            versions = [("", "The endpoint's own"), *((n, f"Version {n}") for n in numbers)]
            self.fields["version"] = choice(versions, label="Version")


class RotationForm(Form):
    key_id = forms.CharField(widget=forms.HiddenInput, required=False)

    def __init__(self, endpoint: Endpoint, data: QueryDict | None = None) -> None:
        self.secrets = endpoint_summary.secrets(endpoint)
        super().__init__(data, initial={"key_id": str(self.secrets.current)})
        overlaps = [] if self.secrets.retiring else {*_OVERLAPS, endpoint.secret_rotation} - {0}
        choices = [(s, f"In {wording.span(timedelta(seconds=s))}") for s in sorted(overlaps)]
        self.fields["overlap_seconds"] = forms.TypedChoiceField(
            label="The current secret stops signing",
            choices=[*choices, (0, "Now, because it has leaked")],
            coerce=int,
            initial=endpoint.secret_rotation if overlaps else None,
            widget=forms.RadioSelect,
        )

    def clean(self) -> dict[str, Any]:
        # It would otherwise retire a secret that someone else has just been shown.
        if self.cleaned_data.get("key_id") != self.initial["key_id"]:
            self.errors.clear()
            self.data = self.initial
            raise forms.ValidationError("The secret has been rotated since you opened this form.")
        return self.cleaned_data


class NoticesForm(Editing, Form):
    addresses = forms.CharField(
        label="Further addresses",
        help_text=f"Up to {notice_addresses.MOST}, one on each line.",
        required=False,
        max_length=3000,
        widget=forms.Textarea({"rows": 4, "autocapitalize": "off", "spellcheck": "false"}),
    )

    def clean_addresses(self) -> list[str]:
        """Mail programs copy addresses as `Name <address>`, with commas or semicolons between."""
        typed = self.cleaned_data["addresses"]
        bare = re.sub(r'(?:"[^"\n]*"|[^<>,;\n@"])*<([^<>\n]*)>', r" \1 ", typed)
        return re.findall(r"[^\s,;]+", bare)
