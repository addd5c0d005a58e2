"""Accepting events. The API, the tasks and Python callers all come through here.

An event and its deliveries are written in one transaction, the caller's own if there is one, so
nothing is sent before it commits or after it rolls back.
"""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

import msgspec
from django.db import transaction
from django.utils import timezone

from webhooks import drafts, fanout, queueing, sql
from webhooks.catalogue import Catalogue
from webhooks.contract import envelope, payloads
from webhooks.contract.refusals import Conflict, Invalid, Refusal, TooLarge
from webhooks.drafts import Draft
from webhooks.models import Delivery, EventBody

MAX_BATCH_EVENTS = 500
MAX_BATCH_BYTES = 8 * 1024 * 1024


@dataclass(frozen=True, slots=True)
class Receipt:
    id: UUID
    deliveries: int
    repeat: bool = False


def publish(
    merchant: str,
    type: str,
    data: Mapping[str, Any] | str | bytes | None = None,
    *,
    versions: Mapping[Any, Any] | str | bytes | None = None,
    idempotency_key: str | None = None,
    subject: str | None = None,
    time: datetime | str | None = None,
) -> Receipt:
    """Accept one event, or raise a `Refusal` that leaves the caller's transaction usable."""
    values = (merchant, type, data, idempotency_key, subject, time, versions)
    return publish_event(dict(zip(drafts.FIELDS, values, strict=False)))


def publish_event(event: object, *, test: bool = False) -> Receipt:
    """`publish`, for arguments that arrive as one untrusted object.

    A `test` event says so in its body, and its key is never compared with a real event's.
    """
    [result] = publish_each([event], test=test)
    if isinstance(result, Refusal):
        raise result
    return result


def publish_batch(events: Sequence[object]) -> list[Receipt]:
    """Accept all of these events, or none of them."""
    if len(events) > MAX_BATCH_EVENTS:
        raise TooLarge(f"has {len(events):,} events; the limit is {MAX_BATCH_EVENTS}.", "events")
    receipts = []
    with transaction.atomic():
        for place, result in enumerate(publish_each(events)):
            if isinstance(result, Refusal):
                raise result.within(f"events[{place}]")
            receipts.append(result)
    return receipts


def publish_each(events: Sequence[object], *, test: bool = False) -> list[Receipt | Refusal]:
    """Accept those events that can be accepted, and say why not for the others."""
    catalogue = Catalogue()
    results: dict[int, Receipt | Refusal] = {}
    valid: dict[int, Draft] = {}
    for place, event in enumerate(events):
        try:
            valid[place] = drafts.read(event, catalogue, test=test)
        except Refusal as refusal:
            results[place] = refusal
    with transaction.atomic(savepoint=False):
        results |= _store(valid)
    return [results[place] for place in range(len(events))]


class _EventRow(msgspec.Struct):
    id: UUID
    merchant_id: str
    type: str
    version: int
    accepted_at: datetime
    idempotency_key: str | None
    subject: str | None
    payment_id: str | None
    order_id: str | None
    test: bool
    fanout: int
    body: sql.Utf8
    exclusions: str | None = None


class _BodyRow(msgspec.Struct):
    event_id: UUID
    version: int
    body: sql.Utf8


class _Inserted(msgspec.Struct):
    id: UUID


class _Original(msgspec.Struct):
    repeated_by: UUID
    id: UUID
    fanout: int
    subject: str | None
    version: int
    body: bytes


def _store(valid: dict[int, Draft]) -> dict[int, Receipt | Refusal]:
    routes = fanout.routes({draft.merchant for draft in valid.values()})
    now, ids = timezone.now(), _new_ids(len(valid))
    results: dict[int, Receipt | Refusal] = {}
    rows: dict[int, tuple[_EventRow, fanout.Plan]] = {}
    for place, draft in valid.items():
        if draft.merchant not in routes:
            reason = f"there is no merchant {draft.merchant!r}. Create it first."
            results[place] = Invalid(reason, "merchant")
            continue
        try:
            plan = fanout.plan(draft, routes[draft.merchant])
        except Refusal as refusal:
            # It may yet be a repeat of one that was accepted before the endpoints changed.
            results[place], plan = refusal, fanout.Plan()
        # A microsecond apart, so that lists and replays keep the batch's order.
        rows[place] = _row(draft, next(ids), now + timedelta(microseconds=place), plan), plan

    # In key order, so that two batches with the same keys wait for each other and do not deadlock.
    ordered = sorted(
        (row for place, (row, _) in rows.items() if place not in results),
        key=lambda row: (row.idempotency_key or "", row.merchant_id, row.type),
    )
    inserted = {row.id for row in sql.fetch("insert_events", _Inserted, ordered)}
    others = [row for row, _ in rows.values() if row.id not in inserted]
    originals = {
        o.repeated_by: o for o in sql.fetch("events_by_idempotency_key", _Original, others)
    }

    addressed, later_bodies, not_supplied = [], [], []
    for place, (row, plan) in rows.items():
        draft = valid[place]
        if row.id in inserted:
            results[place] = Receipt(row.id, row.fanout)
            addressed += [
                queueing.Addressed(row.id, version, route.endpoint_id, route.status)
                for route, version in plan.recipients
            ]
            if len(draft.data) > 1:
                later_bodies += _later_bodies(draft, row)
            not_supplied += plan.not_supplied
        elif place not in results or row.id in originals:
            results[place] = _repeat(draft, originals[row.id])
    if later_bodies:
        sql.execute("insert_bodies", later_bodies)
    queueing.enqueue(addressed, Delivery.Trigger.PUBLISH)
    if inserted:
        sql.execute("count_accepted", count=len(inserted))
    if not_supplied:
        fanout.count_not_supplied(not_supplied)
    return results


def _new_ids(count: int) -> Iterator[UUID]:
    """UUIDv4s from one system call, since each call hands the interpreter to another thread."""
    random = secrets.token_bytes(16 * count)
    return (UUID(bytes=random[at : at + 16], version=4) for at in range(0, len(random), 16))


def _row(draft: Draft, id: UUID, accepted_at: datetime, plan: fanout.Plan) -> _EventRow:
    return _EventRow(
        id=id,
        merchant_id=draft.merchant,
        type=draft.type,
        version=draft.version,
        accepted_at=accepted_at,
        idempotency_key=draft.stored_key,
        subject=draft.subject,
        payment_id=draft.payment_id,
        order_id=draft.order_id,
        test=draft.test,
        fanout=len(plan.recipients),
        body=_body(draft, id, accepted_at, draft.version),
        exclusions=msgspec.json.encode(plan.exclusions).decode() if plan.exclusions else None,
    )


def _later_bodies(draft: Draft, row: _EventRow) -> list[_BodyRow]:
    return [
        _BodyRow(row.id, version, _body(draft, row.id, row.accepted_at, version))
        for version in draft.data
        if version != row.version
    ]


def _body(draft: Draft, id: UUID, accepted_at: datetime, version: int) -> bytes:
    time, data = draft.time or accepted_at, draft.data[version].raw
    return envelope.build(
        id, draft.type, time, version, data, subject=draft.subject, test=draft.test
    )


def _repeat(draft: Draft, original: _Original) -> Receipt | Conflict:
    if original.subject == draft.subject and _same_data(draft, original):
        return Receipt(original.id, original.fanout, repeat=True)
    differs = "data" if original.subject == draft.subject else "subject"
    reason = f"was used for event {original.id}, whose {differs} differs. Use a new key."
    return Conflict(reason, "idempotency_key")


def _same_data(draft: Draft, original: _Original) -> bool:
    """In every version that both have, since a retry can straddle a publisher's upgrade."""
    bodies: dict[int, Any] = {original.version: original.body}
    if draft.data.keys() != bodies.keys():
        bodies.update(EventBody.objects.filter(event=original.id).values_list("version", "body"))
    shared = draft.data.keys() & bodies.keys()
    return bool(shared) and all(
        payloads.same_value(payloads.parse(envelope.data_of(bodies[n])), draft.data[n].value)
        for n in shared
    )
