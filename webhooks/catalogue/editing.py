"""Adding a version of an event type, changing it, making it live, deprecating and deleting it."""

import copy
import json
import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import jsonschema_rs
from django.db import transaction
from django.utils import timezone

from merchants import audit
from webhooks.catalogue import snapshot, sunset_dates
from webhooks.contract import payloads, schema_changes, schema_fields, schema_narrowing, typed_input
from webhooks.contract.predicates import Predicate
from webhooks.contract.refusals import Conflict, Invalid, NotFound
from webhooks.models import Endpoint, EventType

MAX_NAME = 80
MAX_DESCRIPTION = 1000
MOST_LOOKUP_FIELDS = 5
# The fields that schedule the end of a version.
DATES = ("deprecated_at", "sunset_at")

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]*(\.[A-Za-z0-9_-]+)*")
_BREAKS_NAMED = 10


@transaction.atomic
def put(
    actor: audit.Actor,
    name: str,
    version: object,
    *,
    schema: object,
    example: object,
    description: str,
    live: bool | None = None,
    lookup_fields: Sequence[str] | None = None,
    new: bool = False,
    replace: bool = False,
    **dates: datetime | None,
) -> tuple[EventType, bool]:
    """Return the version, and whether it is new.

    `dates` are `deprecated_at` and `sunset_at`. One that is left out stays, and None clears it.
    With `new`, it refuses to change anything that exists. With `replace`, a live version in which
    nothing was ever published can change in any way.
    """
    name, number = _name(name), typed_input.version(version, "version")
    values: dict[str, Any] = _content(schema, example, description) | dates
    others = _lock_versions(name)
    if new and number <= max(others, default=0):
        raise Conflict(f"{name} v{max(others)} is in the catalogue already.", "type")
    former = others.pop(number, None)
    if former is None and number < max(others, default=0):
        raise Conflict(f"A new version of {name} must be above {max(others)}.", "version")

    type_version = copy.copy(former) or EventType(name=name, version=number, live=False, revision=0)
    compiled = _compile(type_version, values["schema"])
    compiled.check(values["example"], "example")
    named = type_version.lookup_fields if lookup_fields is None else lookup_fields
    values["lookup_fields"] = _lookup_fields(named, compiled.fields)
    values["live"] = (type_version.live or not (former or others)) if live is None else live
    changed = audit.assign(type_version, values)
    # Plain `data` means the first version, so that has to be one which endpoints can get.
    if type_version.live and others and (first := min(others)) < number and not others[first].live:
        raise Conflict(f"Make {others[first]} live first.", "live")
    if former and former.live:
        _check_change(former, type_version, replace=replace)
    if "deprecated_at" in changed:
        announced = type_version.announced_at or timezone.now()
        type_version.announced_at = announced if type_version.deprecated_at else None
    if changed.keys() & DATES:
        sunset_dates.check(type_version, former, list(others.values()))
    if changed:
        type_version.revision += 1
        type_version.save()
        detail = {f: "changed" if f in ("schema", "example") else changed[f] for f in changed}
        action = "event_type.updated" if former else "event_type.created"
        audit.record(
            actor, action, type_version, None, **(detail if former else {"live": type_version.live})
        )
    return type_version, former is None


@transaction.atomic
def delete(actor: audit.Actor, name: str, version: object) -> None:
    """Delete a version in which nothing was ever published. The last one takes its type along."""
    name, number = typed_input.line(name, "type"), typed_input.version(version, "version")
    others = _lock_versions(name)
    if (doomed := others.pop(number, None)) is None:
        raise NotFound(f"There is no {name} v{number}.")
    if doomed.publications.exists():
        raise Conflict(f"Events have been published as {doomed}. Deprecate it instead.")
    if number < max(others, default=0):
        raise Conflict(f"Delete {others[max(others)]} first, which is a later version.")
    if doomed.live and others and all(each.sunset_at for each in others.values() if each.live):
        raise Conflict(f"It is the only version of {name} that a sunset can move endpoints to.")
    pinned = Endpoint.objects.filter(versions__has_key=name).select_for_update(no_key=True)
    on_it = [each for each in pinned.order_by("id") if each.versions[name] == number]
    if others and (staying := [each for each in on_it if not each.deleted_at]):
        raise Conflict(f"Endpoint {staying[0].id} is on {doomed}. Move it to another first.")
    for endpoint in on_it:
        del endpoint.versions[name]
        endpoint.revision += 1
    Endpoint.objects.bulk_update(on_it, ["versions", "revision"], batch_size=500)
    audit.record(actor, "event_type.deleted", doomed, None)
    doomed.delete()


def lock() -> None:
    """Lock the whole catalogue, by its first row.

    Locking only one type's rows would let two callers add its first version at once.
    """
    EventType.objects.select_for_update(no_key=True).order_by("id").first()


def _lock_versions(name: str) -> dict[int, EventType]:
    lock()
    if twin := EventType.objects.filter(name__iexact=name).exclude(name=name).first():
        raise Conflict(f"differs only in case from {twin.name}.", "type")
    # This stronger lock also waits for any first publish that is being committed.
    return {each.version: each for each in EventType.objects.filter(name=name).select_for_update()}


def _name(typed: str) -> str:
    name = typed_input.line(typed, "type", MAX_NAME)
    if not _NAME.fullmatch(name):
        raise Invalid("must be a name such as refund.created or REFUND_CREATED.", "type")
    if name.lower().startswith("webhook."):
        raise Invalid("cannot start with webhook., which is kept for our own events.", "type")
    return name


def _content(schema: object, example: object, description: str) -> dict[str, Any]:
    description = typed_input.line(description, "description", MAX_DESCRIPTION)
    if not description:
        raise Invalid("is required.", "description")
    rules, sample = (
        json.loads(_storable(schema, "schema")),
        payloads.parse(_storable(example, "example")),
    )
    return {"schema": rules, "example": sample, "description": description}


def _lookup_fields(given: Sequence[str], schema: schema_fields.Field) -> list[str]:
    names = [typed_input.line(name, "lookup_fields") for name in given]
    if len(names := list(dict.fromkeys(names))) > MOST_LOOKUP_FIELDS:
        raise Invalid(f"can name up to {MOST_LOOKUP_FIELDS} fields.", "lookup_fields")
    for name in names:
        field = schema.find(tuple(name.split(".")))
        if ":" in name or "[" in name or not (field and field.types & {"string", "integer"}):
            reason = f"names {name!r}, which is not a text or integer field of the schema."
            raise Invalid(reason, "lookup_fields")
    return names


def _storable(given: object, field: str) -> bytes:
    raw = payloads.read(given, field).raw
    with payloads.refusing_bad_json(field):
        if "\\u0000" in json.dumps(json.loads(raw), allow_nan=False).replace("\\\\", ""):
            raise Invalid("holds U+0000, which cannot be stored.")
    return raw


def _compile(type_version: EventType, schema: dict[str, Any]) -> snapshot.Schema:
    if "draft-04" in str(schema.get("$schema")):
        raise Invalid("must be draft 6 or later, as OpenAPI and AsyncAPI need.", "schema.$schema")
    try:
        return snapshot.compile_schema(
            type_version.version, json.dumps(schema), type_version.checks_formats
        )
    except jsonschema_rs.ValidationError as error:
        if isinstance(error.kind, jsonschema_rs.ValidationErrorKind.Referencing):
            reason = "can refer only to parts of itself, since nothing is ever fetched"
        else:
            reason = "is not valid JSON Schema"
        path = ".".join(["schema", *map(str, error.instance_path)])
        raise Invalid(f"{reason}: {error.message[:300].rstrip('.')}.", path) from None
    except RecursionError:
        raise Invalid("has too long a chain of references.", "schema") from None


def _check_change(former: EventType, type_version: EventType, *, replace: bool) -> None:
    if not type_version.live:
        raise Conflict("A live version cannot become a draft again. Deprecate it.", "live")
    if former.publications.exists():
        _check_compatible(former, type_version, "Put it in a new version.")
    elif replace:
        _check_filters_still_fit(former, type_version)
    else:
        advice = "Put it in a new version, or replace this one, which was never published."
        _check_compatible(former, type_version, advice)


def _check_filters_still_fit(former: EventType, type_version: EventType) -> None:
    """A filter whose field has gone would let every event through."""
    before, after = (schema_fields.describe(each.schema) for each in (former, type_version))
    for endpoint in Endpoint.objects.existing().exclude(filters=[]):
        if endpoint.wants(former.name) and endpoint.versions.get(former.name) in (
            None,
            former.version,
        ):
            for predicate in (Predicate(**stored) for stored in endpoint.filters):
                if predicate.judges(former.name, before) > predicate.judges(former.name, after):
                    reason = f"would not fit the filter “{predicate}” of endpoint {endpoint.id}."
                    raise Conflict(reason, "schema")


def _check_compatible(former: EventType, type_version: EventType, advice: str) -> None:
    changes = schema_changes.between(
        *(schema_fields.describe(k.schema) for k in (former, type_version))
    )
    if breaks := [str(change) for change in changes if change.breaking][:_BREAKS_NAMED]:
        raise Conflict(
            f"would break receivers of {type_version}: {'; '.join(breaks)}. {advice}",
            "schema",
        )
    try:
        stricter = schema_narrowing.between(former.schema, type_version.schema)[:_BREAKS_NAMED]
    except RecursionError:
        raise Invalid("has too long a chain of references.", "schema") from None
    if stricter:
        raise Conflict(
            f"could refuse what publishers send as {type_version}: {'; '.join(stricter)}. {advice}",
            "schema",
        )
