"""Making the catalogue match a folder of JSON files, each of which is one version of a type."""

import difflib
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
from django.db import transaction

from merchants import audit
from webhooks.catalogue import editing
from webhooks.contract import payloads, typed_input
from webhooks.contract.refusals import Invalid, Refusal
from webhooks.models import EventType

_COMPARED = ("description", "live", "lookup_fields", *editing.DATES, "schema", "example")


class _File(msgspec.Struct, forbid_unknown_fields=True):
    type: str
    version: int
    description: str
    schema: dict[str, Any]
    example: dict[str, Any]
    live: bool | None = None
    lookup_fields: list[str] = []
    # A date that is left out stays as it is, and null clears it.
    deprecated_at: str | msgspec.UnsetType | None = msgspec.UNSET
    sunset_at: str | msgspec.UnsetType | None = msgspec.UNSET


@dataclass
class Report:
    changes: list[str] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)
    # The versions that have no file and were left in the catalogue.
    without_file: list[str] = field(default_factory=list)
    # The files that were not read, because their names do not end in .json.
    other_files: list[Path] = field(default_factory=list)


@transaction.atomic
def sync(actor: audit.Actor, folder: Path, *, check: bool, replace: bool, prune: bool) -> Report:
    """Apply all of it or, after any refusal or with `check`, none of it."""
    report = Report()
    files = _read(folder, report)
    if not report.refusals:
        _remove_others(actor, set(files), report, prune=prune)
    for _, (path, file) in sorted(files.items()):
        try:
            report.changes += _apply(actor, file, replace=replace, dated=False)
        except Refusal as refusal:
            report.refusals.append(f"{path}: {refusal}")
    # A sunset needs a live version to move to, which may be in a later file.
    for _, (path, file) in [] if report.refusals else sorted(files.items()):
        try:
            report.changes += _apply(actor, file, replace=replace, dated=True)
        except Refusal as refusal:
            report.refusals.append(f"{path}: {refusal}")
    transaction.set_rollback(check or bool(report.refusals))
    return report


def _read(folder: Path, report: Report) -> dict[tuple[str, int], tuple[Path, _File]]:
    files: dict[tuple[str, int], tuple[Path, _File]] = {}
    for path in _paths_in(folder, report):
        if path.suffix.lower() != ".json":
            report.other_files.append(path)
            continue
        try:
            file = msgspec.convert(payloads.read(path.read_bytes(), "file").value, _File)
            if (key := (file.type.strip(), file.version)) in files:
                raise Invalid(f"is the same version as {files[key][0]}.")
            files[key] = path, file
        except (Refusal, msgspec.ValidationError, OSError) as error:
            report.refusals.append(f"{path}: {error}")
    if not files and not report.refusals:
        report.refusals.append(f"{folder} has no .json files.")
    return files


def _paths_in(folder: Path, report: Report) -> Iterator[Path]:
    """Each file below it once, however many links lead there.

    Names that start with a dot are left out. Kubernetes keeps a ConfigMap's files under such names,
    for a moment in both their old and new states, and git, editors and macOS keep their own there.
    """
    seen: set[str] = set()

    def unseen(parent: str, names: list[str]) -> Iterator[str]:
        for name in sorted(name for name in names if not name.startswith(".")):
            if (target := os.path.realpath(Path(parent, name))) not in seen:
                seen.add(target)
                yield name

    def refuse(error: OSError) -> None:
        report.refusals.append(f"{error.filename}: {error.strerror}.")

    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        folders[:] = unseen(parent, folders)
        yield from (Path(parent, name) for name in unseen(parent, files))


def _remove_others(
    actor: audit.Actor, listed: set[tuple[str, int]], report: Report, *, prune: bool
) -> None:
    for stored in EventType.objects.order_by("name", "-version"):
        if (stored.name, stored.version) in listed:
            continue
        if not prune or stored.publications.exists():
            report.without_file.append(str(stored))
            continue
        try:
            editing.delete(actor, stored.name, stored.version)
            report.changes.append(f"Delete {stored}")
        except Refusal as refusal:
            report.refusals.append(f"{stored}: {refusal}")


def _apply(actor: audit.Actor, file: _File, *, replace: bool, dated: bool) -> list[str]:
    """Returns the difference that it made, as lines."""
    values = msgspec.structs.asdict(file)
    name, number = values.pop("type").strip(), values.pop("version")
    dates: dict[str, Any] = {
        key: None if value is None else typed_input.moment(value, key)
        for key in editing.DATES
        if (value := values.pop(key)) is not msgspec.UNSET and dated
    }
    if dated and not dates:
        return []
    before = EventType.objects.filter(name=name, version=number).first()
    after, _ = editing.put(actor, name, number, replace=replace, **values | dates)
    if before is None:
        return [f"Add {after} ({after.status})"]
    lines = list(difflib.unified_diff(_lines(before), _lines(after), n=2, lineterm=""))[2:]
    return [f"Change {after}", *lines] if lines else []


def _lines(version: EventType) -> list[str]:
    values = {name: getattr(version, name) for name in _COMPARED}
    return json.dumps(values, indent=2, sort_keys=True, default=str).splitlines()
