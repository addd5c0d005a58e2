"""Parsing the body of a publish. Payloads stay the bytes that their publisher wrote."""

import json
from collections.abc import Iterable
from typing import Any, NamedTuple, NoReturn

import msgspec

from webhooks.contract import payloads, typed_input
from webhooks.contract.refusals import Invalid, Refusal, TooLarge
from webhooks.http.json_body import NOT_AN_OBJECT
from webhooks.publishing.accepting import MAX_BATCH_EVENTS

# The largest `data`, and room for the other fields with every character escaped.
MAX_EVENT_BYTES = payloads.MAX_BYTES + 16 * 1024
# Finding the field at fault builds every object in the body, which takes memory for each.
_MOST_EXPLAINED_OBJECTS = 100_000

# Decoding a list into this keeps one item more than a batch may have, and skips the others.
_FirstItems = msgspec.defstruct(
    "FirstItems",
    [(f"item_{index}", msgspec.Raw, None) for index in range(MAX_BATCH_EVENTS + 1)],
    array_like=True,
)
_first_items = msgspec.json.Decoder(_FirstItems).decode
_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_MALFORMED = (ValueError, RecursionError, msgspec.DecodeError)


class Batch(NamedTuple):
    # An event that cannot be parsed is here as its refusal.
    events: list[dict[str, Any] | Refusal]
    partial: bool


def event(raw: bytes | msgspec.Raw, default_key: str | None, name: str = "body") -> dict[str, Any]:
    """One event's fields. `name` is what an error calls the whole of it."""
    try:
        fields = {
            field: value if field in ("data", "versions") else msgspec.json.decode(value)
            for field, value in _members(raw).items()
        }
    except _MALFORMED as error:
        _explain(bytes(raw), name, error)
    if default_key and typed_input.is_blank(fields.get("idempotency_key")):
        fields["idempotency_key"] = default_key
    return fields


def batch(raw: bytes, default_key: str | None) -> Batch:
    try:
        members = _members(raw)
    except _MALFORMED as error:
        _explain(raw, "body", error)
    for name in members.keys() - {"events", "partial"}:
        raise Invalid('is not a field. A batch is {"events": [...]}.', name[:100])
    partial = bytes(members.get("partial", b"null"))
    if partial not in (b"true", b"false", b"null"):
        raise Invalid("must be true or false.", "partial")
    try:
        first = msgspec.structs.astuple(_first_items(members["events"]))
    except (KeyError, msgspec.ValidationError):
        raise Invalid("must be a list of events.", "events") from None
    items = [item for item in first if item is not None]
    if len(items) > MAX_BATCH_EVENTS:
        raise TooLarge(f"has over {MAX_BATCH_EVENTS} events, which is the limit.", "events")
    events: list[dict[str, Any] | Refusal] = []
    for index, item in enumerate(items):
        try:
            events.append(event(item, default_key and f"{default_key}:{index}", name=""))
        except Refusal as refusal:
            events.append(refusal)
    return Batch(events, partial == b"true")


def _explain(raw: bytes, name: str, error: Exception) -> NoReturn:
    """Find the field at fault. msgspec names none, and calls a lone surrogate "truncated"."""
    if raw.count(b"{") + raw.count(b"[") <= _MOST_EXPLAINED_OBJECTS:
        with payloads.refusing_bad_json(name):
            lenient = json.loads(raw.decode())
        if not isinstance(lenient, dict):
            raise Invalid(NOT_AN_OBJECT, name)
        for field, value in _fields_of(lenient, ""):
            with payloads.refusing_bad_json(field):
                payloads.parse(json.dumps(value).encode())
    raise Invalid(f"is not valid JSON: {error}.", name)


def _fields_of(members: dict[str, Any], path: str) -> Iterable[tuple[str, object]]:
    for name, value in members.items():
        if not path and name == "events" and isinstance(value, list):
            for index, item in enumerate(value):
                yield from _fields_of(item if isinstance(item, dict) else {}, f"events[{index}]")
        else:
            yield f"{path}.{name}" if path else name, value
