"""Adding an endpoint, and changing one."""

import copy
import re
from itertools import zip_longest
from typing import Any

from django import forms
from django.http import QueryDict

from webhooks.catalogue import Catalogue
from webhooks.contract import field_paths, predicates
from webhooks.contract.event_filters import EVERYTHING
from webhooks.contract.refusals import Refusal
from webhooks.forms import errors
from webhooks.forms.editing import Editing
from webhooks.forms.fields import choice
from webhooks.models import Endpoint, EventType
from webhooks.portal.forms.base import WholeNumber
from webhooks.portal.forms.filters import FilterRow
from webhooks.portal.forms.request_options import RequestOptions
from webhooks.subscriptions import content_filters, pins, stored_events, updating

_OWN = ("url", "description", "events", "rate_limit", "ordered", "ed25519")


class EndpointForm(Editing, RequestOptions):
    url = forms.CharField(
        label="Endpoint URL",
        help_text="Public and https, with TLS 1.3. Keep tokens and personal data out of it.",
        widget=forms.TextInput(
            {"inputmode": "url", "placeholder": "https://", "autocapitalize": "off"}
        ),
    )
    description = forms.CharField(label="Description", required=False)
    rate_limit = WholeNumber(
        label="Rate limit", help_text="The most requests that we send in a second."
    )
    ordered = forms.BooleanField(
        label="Send each payment's events in order",
        required=False,
        help_text="An event waits until the earlier ones with its subject, or else its payment, "
        "are delivered or dead.",
    )
    ed25519 = forms.BooleanField(
        label="Also sign with Ed25519",
        required=False,
        help_text="Your server can then verify requests with a public key, and hold no secret.",
    )
    for_tests = forms.BooleanField(
        label="Test mode",
        required=False,
        help_text="It gets test events, and never a real one. This cannot be changed later.",
    )
    children = forms.BooleanField(
        label="Also send my children's events",
        required=False,
        help_text="Your children are the merchants that the platform has placed under you. Each "
        "body then says whose event it is, in merchantid. This cannot be changed later.",
    )

    def __init__(self, endpoint: Endpoint, data: QueryDict | None = None) -> None:
        """For a new endpoint, pass one that is unsaved."""
        super().__init__(data, endpoint)
        self.endpoint, self.catalogue = endpoint, Catalogue()
        self.former_events = [] if endpoint._state.adding else endpoint.events
        self.trying = "try" in self.data
        self.initial.update({name: getattr(endpoint, name) for name in _OWN})
        self.fields["url"].required = not self.trying
        self.fields["events"] = forms.MultipleChoiceField(
            label="Events to send",
            choices=self._subscriptions(),
            widget=forms.CheckboxSelectMultiple,
            error_messages={"required": "Choose at least one."},
        )
        self.lapsed = content_filters.lapsed(endpoint)
        self.version_fields = self._add_versions()
        # A sunset that comes while the form is open is shown as a conflict, before it is saved.
        self.fields["held"] = forms.CharField(
            label="Held since a sunset",
            initial=", ".join(self.lapsed),
            required=False,
            widget=forms.HiddenInput,
        )
        places = zip_longest(range(1, predicates.MOST + 1), content_filters.of(endpoint))
        self.rows = [FilterRow(data, n, saved, self.catalogue.names) for n, saved in places]

    @property
    def offers_children(self) -> bool:
        """Only to a parent, and only for a new endpoint."""
        return self.endpoint._state.adding and self.endpoint.merchant.children.exists()

    @property
    def used_rows(self) -> list[FilterRow]:
        return [row for row in self.rows if row.in_use]

    @property
    def spare_rows(self) -> list[FilterRow]:
        return [row for row in self.rows if not row.in_use]

    @property
    def filterable(self) -> list[str]:
        types = self.catalogue.matching([EVERYTHING])
        schemas = (catalogued.schemas[number] for catalogued in types for number in catalogued.live)
        paths = {path for schema in schemas for path, *_ in schema.fields.walk()}
        return sorted(field_paths.spell(path) for path in paths if field_paths.OTHERS not in path)

    @property
    def advanced_fields(self) -> list[forms.BoundField]:
        return [self["rate_limit"], self["ordered"], self["ed25519"], *self.request_fields]

    @property
    def has_advanced_input(self) -> bool:
        return self.is_bound and any(
            field.errors or field.name in self.changed_data for field in self.advanced_fields
        )

    def groups(self) -> list[list[forms.BoundField]]:
        # Someone else's change can move a condition to another row, so the rows go together.
        return [*super().groups(), [field for row in self.rows for field in row]]

    def is_valid(self) -> bool:
        return super().is_valid() and all(row.is_valid() for row in self.used_rows)

    def refuse(self, refusal: Refusal) -> None:
        if found := re.fullmatch(r"filters\[(\d+)\]\.(\w+)", refusal.field):
            errors.add(self.used_rows[int(found[1])], Refusal(refusal.reason, found[2]))
        elif (name := f"version-{refusal.field.removeprefix('versions.')}") in self.fields:
            self.add_error(name, errors.sentence(self[name].label, refusal.reason))
        else:
            super().refuse(refusal)

    @property
    def mode(self) -> str:
        for_tests = self.endpoint._state.adding and self["for_tests"].value()
        return Endpoint.Mode.TEST.value if for_tests else self.endpoint.mode

    def options(self) -> dict[str, Any]:
        own = {name: self.cleaned_data[name] for name in _OWN}
        if self.mode != self.endpoint.mode:
            own["mode"] = self.mode
        if self._adds_children:
            own["children"] = True
        return own | self._subscription() | super().options()

    def trial(self) -> list[stored_events.Verdict]:
        """What it would have got of the latest events, had this form been saved."""
        unsaved = copy.copy(self.endpoint)
        unsaved.events, unsaved.mode = self.cleaned_data["events"], self.mode
        unsaved.children |= self._adds_children
        updating.apply(unsaved, self.former_events, self._subscription(), self.catalogue)
        return stored_events.try_filters(unsaved)

    @property
    def _adds_children(self) -> bool:
        return bool(self.endpoint._state.adding and self.cleaned_data["children"])

    def _subscription(self) -> dict[str, Any]:
        """Only what has changed, so that a new version is checked against the old filters."""
        chosen: dict[str, Any] = {}
        moved = [field for field in self.version_fields if field.name in self.changed_data]
        if versions := {field.label: field.data for field in moved if field.data}:
            chosen["versions"] = versions
        filters = [row.predicate() for row in self.used_rows]
        # After a sunset it takes a save of the filters, changed or not, to release what is held.
        if self.lapsed or filters != self.endpoint.filters:
            chosen["filters"] = filters
        return chosen

    def _subscriptions(self) -> list[tuple[str, str]]:
        names = self.catalogue.names
        families = {f"{name.partition('.')[0]}.*" for name in names if "." in name}
        patterns = sorted({*families, *names, *self.endpoint.events} - {EVERYTHING})
        return [
            (EVERYTHING, "All events, and any types that are added later"),
            *((p, f"All {p[:-2]} events" if p.endswith(".*") else p) for p in patterns),
        ]

    def _add_versions(self) -> list[forms.BoundField]:
        """One field for each type that has a choice, starting at the version that it would get."""
        everything = Endpoint(versions=self.endpoint.versions)
        everything.versions = pins.updated(everything, self.former_events, {}, self.catalogue)
        kinds = {(kind.name, kind.version): kind for kind in EventType.objects.all()}
        added = []
        for catalogued in self.catalogue.matching([EVERYTHING]):
            if len(catalogued.live) > 1:
                name = f"version-{catalogued.name}"
                self.fields[name] = choice(
                    [
                        (number, _version_label(kinds[catalogued.name, number]))
                        for number in catalogued.live
                    ],
                    label=catalogued.name,
                    initial=pins.version(everything, catalogued),
                )
                added.append(self[name])
        return added


def _version_label(kind: EventType) -> str:
    ending = f", until {kind.sunset_at:%Y-%m-%d}" if kind.sunset_at else ""
    return f"Version {kind.version}{' (deprecated)' if kind.deprecated_at else ''}{ending}"
