"""The catalogue for people to read: each version with its fields and what it changed."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import msgspec

from merchants.models import PLATFORM
from webhooks.catalogue import operational_types
from webhooks.contract import field_paths, payloads, schema_changes, schema_fields
from webhooks.models import EventType


class Row(NamedTuple):
    name: str
    type: str
    required: bool
    description: str


@dataclass(frozen=True)
class Entry:
    kind: EventType
    outline: schema_fields.Field
    previous: int | None
    changes: list[schema_changes.Change]

    @property
    def fields(self) -> list[Row]:
        return [
            Row(field_paths.spell(path), field.type_in_words, required, field.description)
            for path, field, required in self.outline.walk()
            if field != schema_fields.Field() or path[-1] != field_paths.OTHERS
        ]

    @property
    def example(self) -> str:
        return msgspec.json.format(payloads.spell(self.kind.example), indent=2)

    @property
    def schema(self) -> str:
        return json.dumps(self.kind.schema, indent=2, ensure_ascii=False)


def types(merchant_id: str = "") -> dict[str, list[Entry]]:
    """Each type's versions, lowest first, for readers who have signed in or have a key."""
    if merchant_id == PLATFORM:
        return _listed(operational_types.BY_NAME.values())
    return _listed(EventType.objects.all())


def lookup_fields() -> list[str]:
    named = EventType.objects.exclude(lookup_fields=[]).values_list("lookup_fields", flat=True)
    return sorted({name for names in named for name in names})


def public_types() -> dict[str, list[Entry]]:
    """The same without drafts. Changes are not listed against a draft, which would reveal it."""
    return _listed(EventType.objects.filter(live=True))


def _listed(kinds: Iterable[EventType]) -> dict[str, list[Entry]]:
    listing: dict[str, list[Entry]] = {}
    for kind in kinds:
        entries, entry = listing.setdefault(kind.name, []), alone(kind)
        if entries:
            changes = schema_changes.between(entries[-1].outline, entry.outline)
            entry = replace(entry, previous=entries[-1].kind.version, changes=changes)
        entries.append(entry)
    return listing


def entry(kind: EventType) -> Entry:
    versions = _listed(EventType.objects.filter(name=kind.name))[kind.name]
    return next(entry for entry in versions if entry.kind == kind)


def alone(kind: EventType) -> Entry:
    """One version by itself, with no list of changes."""
    return Entry(kind, schema_fields.describe(kind.schema), None, [])
