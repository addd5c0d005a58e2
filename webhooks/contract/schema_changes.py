"""What differs between two schemas, and whether it would break a receiver of the first."""

from collections.abc import Iterator
from typing import NamedTuple

from webhooks.contract.field_paths import OTHERS, Path, spell
from webhooks.contract.schema_fields import Field


class Change(NamedTuple):
    field: str
    what: str
    breaking: bool

    def __str__(self) -> str:
        return f"{self.field} {self.what}"


def between(old: Field, new: Field) -> list[Change]:
    """Breaking changes come first."""
    return sorted(_changes(old, new, ()), key=lambda change: not change.breaking)


def _changes(old: Field, new: Field, parent: Path) -> Iterator[Change]:
    for name in sorted({*old.members, *new.members}):
        path = (*parent, name)
        field, before, after = spell(path), old.members.get(name), new.members.get(name)
        if name == OTHERS and not (before and after):
            # A new field breaks no receiver, unless the old schema promised a type for unnamed
            # fields.
            if before and before != Field():
                yield Change(field, f"is no longer always {before.type_in_words}", breaking=True)
        elif after is None:
            yield Change(field, "is removed", breaking=True)
        elif before is None:
            yield Change(field, f"is new ({after.type_in_words})", breaking=False)
        elif before.types != after.types:
            what = f"changes from {before.type_in_words} to {after.type_in_words}"
            yield Change(field, what, breaking=True)
        else:
            if name in old.required - new.required:
                yield Change(field, "is no longer required", breaking=True)
            elif name in new.required - old.required:
                yield Change(field, "is now required", breaking=False)
            yield from _changes(before, after, path)
