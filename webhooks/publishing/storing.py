"""Writing new events, with their further versions, deliveries and misses."""

from collections.abc import Sequence
from datetime import date, datetime
from typing import NamedTuple
from uuid import UUID

import msgspec
from django.conf import settings

from webhooks import sql
from webhooks.contract import envelope
from webhooks.deliveries import queueing
from webhooks.keys import bodies
from webhooks.keys.payload_keys import WritingKey
from webhooks.models import Delivery, Miss, Publication
from webhooks.publishing import fanout
from webhooks.publishing.validation import CheckedEvent


class NewEvent(NamedTuple):
    id: UUID
    accepted_at: datetime
    checked: CheckedEvent
    plan: fanout.Plan


class _BodyRow(msgspec.Struct):
    event_id: UUID
    version: int
    body: bytes
    size: int


class _LookupRow(msgspec.Struct):
    event_id: UUID
    merchant_id: str
    field: str
    value: str


class _EventRow(msgspec.Struct):
    id: UUID
    merchant_id: str
    parent_id: str | None
    type: str
    version: int
    accepted_at: datetime
    idempotency_key: str | None
    subject: str | None
    payment_id: str | None
    order_id: str | None
    external_id: str | None
    test: bool
    fanout: int
    body: bytes
    size: int
    exclusions: str | None
    traceparent: str | None


def insert(events: Sequence[NewEvent], day: date, key: WritingKey | None) -> None:
    """A statement that has no rows is not run."""
    plain = _plain_bodies(events)
    packed = {
        (body.event_id, body.version): _BodyRow(
            body.event_id, body.version, stored, len(body.plain)
        )
        for body, stored in zip(plain, bodies.pack_all(key, plain), strict=True)
    }
    traced = settings.WEBHOOKS_TRACING
    rows = [_row(each, packed.pop((each.id, each.checked.version)), traced) for each in events]
    sql.execute("publishing/insert_events", rows, day=day)
    sql.execute("publishing/insert_bodies", list(packed.values()), day=day)
    lookups = [
        _LookupRow(id, checked.merchant, *lookup)
        for id, _, checked, _ in events
        for lookup in checked.lookups.items()
    ]
    sql.execute("publishing/insert_lookups", lookups, day=day)
    _note_first_publications(events)
    addressed = [
        delivery
        for id, _, checked, plan in events
        for delivery in plan.addressed(id, day, checked.type, checked.subject or checked.payment_id)
    ]
    queueing.enqueue(addressed, Delivery.Trigger.PUBLISH)
    sql.execute("publishing/count_accepted", count=len(events))
    if left_out := [event for event in events if event.plan.misses or event.plan.not_supplied]:
        _insert_misses([event for event in left_out if event.plan.misses], plain, day)
        fanout.count_left_out((event.checked.type, event.plan) for event in left_out)


def _insert_misses(events: Sequence[NewEvent], plain: Sequence[bodies.Body], day: date) -> None:
    a_body_of, misses = {body.event_id: body for body in plain}, []
    for id, at, checked, plan in events:
        around = bodies.envelope_of(a_body_of[id].plain, a_body_of[id].version)
        shared = {"type": checked.type, "created_at": at, "envelope": around, "day": day}
        misses += [
            Miss(event_id=id, endpoint_id=to, version=n, **shared) for to, n in plan.misses.items()
        ]
    Miss.objects.bulk_create(misses)


def _note_first_publications(events: Sequence[NewEvent]) -> None:
    unpublished = {
        id
        for _, _, checked, _ in events
        for version, id in checked.catalogued.unpublished.items()
        if version in checked.data
    }
    if unpublished:
        Publication.objects.bulk_create(Publication(version_id=id) for id in unpublished)


def _plain_bodies(events: Sequence[NewEvent]) -> list[bodies.Body]:
    source = settings.WEBHOOKS_EVENT_SOURCE
    return [
        bodies.Body(
            id,
            version,
            envelope.build(
                id,
                checked.type,
                checked.time or accepted_at,
                version,
                data.raw,
                subject=checked.subject,
                test=checked.test,
                source=source,
            ),
            data.value,
        )
        for id, accepted_at, checked, _ in events
        for version, data in checked.data.items()
    ]


def _row(event: NewEvent, body: _BodyRow, traced: bool) -> _EventRow:
    id, accepted_at, checked, plan = event
    return _EventRow(
        id=id,
        merchant_id=checked.merchant,
        parent_id=plan.parent_id,
        type=checked.type,
        version=checked.version,
        accepted_at=accepted_at,
        idempotency_key=checked.stored_key,
        subject=checked.subject,
        payment_id=checked.payment_id,
        order_id=checked.order_id,
        external_id=checked.external_id,
        test=checked.test,
        fanout=len(plan.recipients),
        body=body.body,
        size=body.size,
        exclusions=msgspec.json.encode(plan.exclusions).decode() if plan.exclusions else None,
        traceparent=_trace(event) if traced else None,
    )


def _trace(event: NewEvent) -> str:
    from webhooks.reporting import tracing  # noqa: PLC0415 - loaded only when tracing is on

    attributes: tracing.Attributes = {
        "webhooks.event.id": str(event.id),
        "webhooks.event.type": event.checked.type,
        "webhooks.merchant.id": event.checked.merchant,
        "webhooks.deliveries": len(event.plan.recipients),
    }
    return tracing.publish(event.checked.traceparent, event.accepted_at, attributes)
