"""Keeping a form from undoing what someone else has saved since it was opened.

The form carries the values that it was opened with. If the record has other ones when it comes
back, it is shown again with each change. What was typed stays, and the other fields take the new
values, so saving again undoes only what the person has seen and typed over.
"""

import difflib
from collections.abc import Iterable
from typing import Any

import msgspec
from django import forms

OPENED_WITH = "opened_with"
CONFLICT = (
    "Someone else has changed this since you opened it, so nothing was saved. What you typed is "
    "still here. Check their changes, and save again."
)
_LINES_SHOWN = 6

# A field's value as a browser posts it.
Values = list[str]


class Editing(forms.BaseForm):
    """Give it the record's values as `initial`, also when it is posted, and lock the record."""

    @property
    def hidden(self) -> dict[str, str]:
        saved = {field.html_name: _saved(field) for group in self.groups() for field in group}
        return {OPENED_WITH: msgspec.json.encode(saved).decode()}

    def groups(self) -> list[list[forms.BoundField]]:
        """Its fields. If one in a group was typed in, the whole group stays as it was typed."""
        return [[field] for field in self if not field.field.disabled]

    def full_clean(self) -> None:
        changes = self._take_in_changes() if OPENED_WITH in self.data else []
        super().full_clean()
        if changes:
            self.add_error(None, forms.ValidationError([CONFLICT, *changes]))

    def _take_in_changes(self) -> list[str]:
        try:
            opened = msgspec.json.decode(self.data[OPENED_WITH], type=dict[str, Values])
        except msgspec.DecodeError:
            return ["The form came back damaged."]
        data: Any = self.data.copy()  # type: ignore[attr-defined]
        changes = []
        for group in self.groups():
            before = {field: opened.get(field.html_name, _saved(field)) for field in group}
            typed = any(_normal(data.getlist(f.html_name)) != before[f] for f in group)
            for field in group:
                field.form.data = data
                if _saved(field) != before[field]:
                    changes.append(_change(field, before[field], _saved(field)))
                    if not typed:
                        data.setlist(field.html_name, _saved(field))
        return changes


def _saved(field: forms.BoundField) -> Values:
    value = field.field.prepare_value(field.initial)
    if field.widget_type == "checkbox":
        return ["on"] if value else []
    return _normal(value if isinstance(value, list) else [value])


def _normal(values: Iterable[object]) -> Values:
    return sorted(str(value).replace("\r\n", "\n") for value in values if value not in (None, ""))


def _change(field: forms.BoundField, before: Values, after: Values) -> str:
    label = field.field.widget.attrs.get("aria-label", field.label)
    if field.widget_type == "checkbox":
        return f"{label}: now {'on' if after else 'off'}."
    names = {str(value): str(name) for value, name in getattr(field.field, "choices", ())}
    old, new = (", ".join(names.get(value, value) for value in each) for each in (before, after))
    if "\n" in old + new:
        lines = list(difflib.unified_diff(old.splitlines(), new.splitlines(), n=0))[2:]
        old, new = (
            " ".join([line[1:].strip() for line in lines if line[0] == sign][:_LINES_SHOWN])
            for sign in "-+"
        )
    return f"{label}: {old or 'nothing'} → {new or 'nothing'}"
