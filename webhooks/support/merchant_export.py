"""Everything that we hold about a merchant, as JSON Lines. It has no secret and no key."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

import msgspec
from django.db.models import Model, QuerySet
from django.http import StreamingHttpResponse
from django.utils import timezone
from django.utils.text import slugify

from merchants import access_log, audit
from merchants.models import AuditEntry, Merchant
from webhooks.history import lookups
from webhooks.history.paging import Window
from webhooks.keys import key_pairs
from webhooks.models import Delivery, Event, RejectedPublish
from webhooks.models.delivery import with_event_merchants

MEDIA_TYPE = "application/x-ndjson"
# An event can be 256 KiB.
EVENTS_AT_ONCE = 50
ROWS_AT_ONCE = 500

Row = TypeVar("Row", bound=Model)

_FIELDS = {
    "merchant": "id name email parent_id notice_addresses endpoint_limit created_at",
    "key": "id name last_four scopes created_at expires_at revoked_at",
    "endpoint": "id url status mode description events versions filters rate_limit ordered "
    "children profile_id header_names oauth jwt content_type tls_1_2_until created_at deleted_at",
    "event": "id type test subject payment_id order_id idempotency_key accepted_at erased "
    "external_id withdrawn_at",
    "delivery": "id event_id event_merchant_id endpoint_id version status trigger reason "
    "created_at settled_at",
    "attempt": "number outcome status_code error url started_at finished_at sent_headers "
    "received_headers response_excerpt",
    "notice": "subject body created_at sent_at outcome sent_to",
    "rejected_publish": "payload reason created_at replayed_as dismissed_at",
    "audit_entry": "created_at actor_kind actor action target detail",
}


def response(actor: audit.Actor, merchant: Merchant) -> StreamingHttpResponse:
    # Once the download has begun, a missing key could only cut it off.
    key_pairs.check()
    audit.record(actor, "merchant.exported", merchant.id, merchant.id)
    encode = msgspec.json.Encoder(decimal_format="number").encode
    lines = (encode(record) + b"\n" for record in _records(merchant))
    name = f"merchant-{slugify(merchant.id)[:100]}-{timezone.now():%Y%m%d-%H%M%S}.jsonl"
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return StreamingHttpResponse(lines, content_type=MEDIA_TYPE, headers=headers)


def _records(merchant: Merchant) -> Iterator[dict[str, object]]:
    yield _record("merchant", merchant)
    kinds: dict[str, QuerySet[Model]] = {
        "key": merchant.keys.all(),
        "endpoint": merchant.endpoints.all(),
        "notice": merchant.notices.all(),
        "rejected_publish": RejectedPublish.objects.filter(merchant=merchant.id).defer("message"),
    }
    for kind, rows in kinds.items():
        yield from (_record(kind, row) for row in _in_steps(rows))
    yield from map(_of_audit_entry, _in_steps(AuditEntry.objects.filter(merchant=merchant)))
    window = Window(EVENTS_AT_ONCE)
    while events := lookups.events(merchant.id, window):
        yield from _of_events(lookups.with_bodies(events), merchant)
        window = Window(EVENTS_AT_ONCE, (events[-1].accepted_at, events[-1].id))
    yield from _of_childrens_events(merchant)
    # A download that was cut off lacks this line.
    yield {"kind": "end"}


def _of_audit_entry(entry: AuditEntry) -> dict[str, object]:
    """An entry can be about a child and yet name its parent's delivery or endpoint."""
    record = _record("audit_entry", entry)
    if entry.action == access_log.PAYLOAD_READ:
        # A payload can be read through a parent's delivery. The detail still lists the events.
        return record | {"target": ""}
    if entry.action.endswith(".exported"):
        # The detail is the list's filters, which can hold anyone's ids.
        return record | {"detail": {}}
    return record


def _of_events(events: list[Event], merchant: Merchant) -> Iterator[dict[str, object]]:
    for event in events:
        payloads = {version: msgspec.Raw(_one_line(b)) for version, b in event.bodies.items()}
        yield _record("event", event) | {"payloads": payloads}
    # A parent's deliveries of them are the parent's.
    own = Delivery.objects.of(events).filter(endpoint__merchant=merchant)
    yield from _of_deliveries(with_event_merchants(list(own.order_by("id"))))


def _of_childrens_events(parent: Merchant) -> Iterator[dict[str, object]]:
    """Its deliveries of them. The events themselves are in the children's exports."""
    ids = list(parent.endpoints.filter(children=True).values_list("id", flat=True))
    window = Window(ROWS_AT_ONCE)
    while page := with_event_merchants(lookups.deliveries_at(ids, None, window)):
        yield from _of_deliveries(each for each in page if each.event_merchant_id != parent.id)
        window = Window(ROWS_AT_ONCE, (page[-1].created_at, page[-1].id))


def _of_deliveries(deliveries: Iterable[Delivery]) -> Iterator[dict[str, object]]:
    for delivery in deliveries:
        attempts = [_record("attempt", attempt) for attempt in lookups.attempts_of(delivery)]
        yield _record("delivery", delivery) | {"attempts": attempts}


def _one_line(body: bytes) -> bytes:
    """JSON has line breaks only between its tokens, so this changes no value."""
    return body.replace(b"\n", b" ").replace(b"\r", b" ")


def _record(kind: str, row: Model) -> dict[str, object]:
    return {"kind": kind} | {name: getattr(row, name) for name in _FIELDS[kind].split()}


def _in_steps(rows: QuerySet[Row]) -> Iterable[Row]:
    ordered = rest = rows.order_by("pk")
    while step := list(rest[:ROWS_AT_ONCE]):
        yield from step
        rest = ordered.filter(pk__gt=step[-1].pk)
