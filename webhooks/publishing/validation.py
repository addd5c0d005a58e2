"""An event as its publisher describes it, checked but not yet stored."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from uuid import UUID

import msgspec

from merchants.models import PLATFORM
from webhooks.catalogue import Catalogue, CataloguedType
from webhooks.contract import envelope, payloads, typed_input
from webhooks.contract.refusals import Invalid, Refusal, TooLarge
from webhooks.history import event_keys
from webhooks.models.lookup import EXTERNAL_ID

FIELDS = (
    "merchant",
    "type",
    "data",
    "idempotency_key",
    "subject",
    "time",
    "versions",
    "id",
    "test",
    "external_id",
)
MOST_VERSIONS = 8
_NULL = msgspec.Raw(b"null")


class CheckedEvent(msgspec.Struct, frozen=True):
    merchant: str
    type: str
    catalogued: CataloguedType
    # The lowest that was supplied, and the data of each, lowest first.
    version: int
    data: dict[int, payloads.Payload]
    idempotency_key: str | None
    # The same in the form that is stored, which tells a test from a real event.
    stored_key: str | None
    subject: str | None
    time: datetime | None
    payment_id: str | None
    order_id: str | None
    test: bool
    # The publisher's own, if it gave one.
    id: UUID | None
    external_id: str | None
    lookups: dict[str, str]
    # The publisher's own, from a header of its call, task or record.
    traceparent: str | None = None

    def value_in(self, version: int) -> Mapping[str, object]:
        return self.data[version].value


def check_all(events: Sequence[object]) -> list[CheckedEvent | Refusal]:
    """An event that could not even be parsed is passed in as its refusal, and stays one."""
    catalogue = Catalogue()
    types = (event.get("type") for event in events if isinstance(event, dict))
    catalogue.load({name for name in types if isinstance(name, str) and name.isprintable()})
    results: list[CheckedEvent | Refusal] = []
    for event in events:
        try:
            results.append(event if isinstance(event, Refusal) else read(event, catalogue))
        except Refusal as refusal:
            results.append(refusal)
    return results


def read(event: object, catalogue: Catalogue) -> CheckedEvent:
    if not isinstance(event, Mapping):
        raise Invalid("An event must be an object with merchant, type and data.")
    for name in event:
        # A misspelt idempotency_key that was ignored would send a payment twice.
        if name not in FIELDS:
            raise Invalid(
                f"is not a field. The fields are {', '.join(FIELDS)}.", ascii(str(name)[:80])[1:-1]
            )

    merchant, type_ = _required(event, "merchant"), _required(event, "type")
    if merchant == PLATFORM and not catalogue.operational:
        raise Invalid("is the platform's own account, which gets only our events.", "merchant")
    catalogued = catalogue.type(type_)
    if catalogued.first in catalogued.drafts:
        raise Invalid(f"{type_} is still a draft, so no endpoint could get it.", "type")
    plain, versions = event.get("data"), event.get("versions")
    if _is_null(versions):
        if plain is None:
            raise Invalid("is required.", "data")
        data = {catalogued.first: _payload(plain, catalogued, catalogued.first, "data")}
    elif _is_null(plain):
        data = _versions(versions, catalogued)
    else:
        raise Invalid("takes the place of data. Send one or the other.", "versions")
    time, id, test = event.get("time"), event.get("id"), event.get("test")
    # Guessing at "false" or 0 could send a test as a real payment, or a real one to nobody.
    if test is not None and not isinstance(test, bool):
        raise Invalid("must be true or false.", "test")
    lookups, external_id = _lookups(data, catalogued), None
    if "external_id" in event and (external_id := _external_id(event["external_id"])):
        lookups[EXTERNAL_ID] = external_id
    key = typed_input.optional_line(event.get("idempotency_key"), "idempotency_key")
    return CheckedEvent(
        merchant=merchant,
        type=type_,
        catalogued=catalogued,
        version=next(iter(data)),
        data=data,
        idempotency_key=key,
        stored_key=key and event_keys.stored_key(key, test=bool(test)),
        subject=_subject(event.get("subject")),
        time=None if typed_input.is_blank(time) else typed_input.moment(time, "time"),
        payment_id=_reference(data, "payment_id"),
        order_id=_reference(data, "order_id"),
        test=bool(test),
        id=None if typed_input.is_blank(id) else typed_input.uuid(id, "id"),
        external_id=external_id,
        lookups=lookups,
    )


def _is_null(value: object) -> bool:
    """Many clients write a field that was never set as null, which the API leaves unparsed."""
    return value is None or (isinstance(value, msgspec.Raw) and value == _NULL)


def _payload(
    given: object, catalogued: CataloguedType, version: int, field: str
) -> payloads.Payload:
    schema = catalogued.schema(version, field)
    payload = payloads.read(given, field)
    schema.check(payload.value, field)
    return payload


def _versions(given: object, catalogued: CataloguedType) -> dict[int, payloads.Payload]:
    members = payloads.members(given, "versions")
    if not 1 <= len(members) <= MOST_VERSIONS:
        raise Invalid(f'must hold 1 to {MOST_VERSIONS} versions, as in {{"1": {{…}}}}.', "versions")
    data = {}
    for name, value in members:
        version = typed_input.version(name, f"versions.{ascii(str(name)[:20])[1:-1]}")
        if version in data:
            raise Invalid(f"has version {version} twice.", "versions")
        data[version] = _payload(value, catalogued, version, f"versions.{version}")
    if (size := sum(len(payload.raw) for payload in data.values())) > payloads.MAX_BYTES:
        raise TooLarge(f"is {size:,} bytes; the limit is {payloads.MAX_BYTES:,}.", "versions")
    return dict(sorted(data.items()))


def _subject(given: object) -> str | None:
    subject = typed_input.optional_line(given, "subject")
    if subject and (found := envelope.NONCHARACTER.search(subject)):
        raise Invalid(f"holds U+{ord(found[0]):04X}, which CloudEvents forbids.", "subject")
    return subject


def _external_id(given: object) -> str | None:
    id = typed_input.optional_line(given, "external_id")
    if id and not re.fullmatch(r"[!-~]+", id):
        raise Invalid("must be ASCII with no spaces, since it is sent in a header.", "external_id")
    return id


def _reference(data: dict[int, payloads.Payload], name: str) -> str | None:
    """An id that events are looked up by, from the lowest version that has it."""
    for payload in data.values():
        if (value := payload.value.get(name)) is not None:
            return typed_input.optional_line(value, f"data.{name}")
    return None


def _lookups(data: dict[int, payloads.Payload], catalogued: CataloguedType) -> dict[str, str]:
    found = {}
    for version, payload in reversed(data.items()):
        for name in catalogued.lookup_fields[version]:
            value: object = payload.value
            for step in name.split("."):
                value = value.get(step) if isinstance(value, Mapping) else None
            # Naming a field must not refuse an event that its schema accepts.
            with suppress(Invalid):
                if text := typed_input.optional_line(value, name):
                    found[name] = text
    return found


def _required(event: Mapping[str, object], field: str) -> str:
    if text := typed_input.optional_line(event.get(field), field):
        return text
    raise Invalid("is required.", field)
