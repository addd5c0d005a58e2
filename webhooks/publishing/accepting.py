"""Accepting events. Every way of publishing ends here, directly or through `group_commit`.

An event and its deliveries are written in one transaction, the caller's own if there is one, so
nothing is sent before it commits or after it rolls back.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

import msgspec
from django.db import transaction
from django.utils import timezone

from webhooks import sql
from webhooks.contract import envelope
from webhooks.contract.refusals import Conflict, Invalid, Refusal, TooLarge
from webhooks.deliveries import queueing
from webhooks.models import Delivery, Miss
from webhooks.publishing import event_ids, fanout, repeats, validation
from webhooks.publishing.validation import CheckedEvent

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
    return publish_event(dict(zip(validation.FIELDS, values, strict=False)))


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
        for index, result in enumerate(publish_each(events)):
            if isinstance(result, Refusal):
                raise result.within(f"events[{index}]")
            receipts.append(result)
    return receipts


def publish_each(events: Sequence[object], *, test: bool = False) -> list[Receipt | Refusal]:
    """Accept those events that can be accepted, and say why not for the others."""
    checked = validation.check_all(events, test=test)
    with transaction.atomic(savepoint=False):
        return store(checked)


def store(events: Sequence[CheckedEvent | Refusal]) -> list[Receipt | Refusal]:
    """Write the events that passed their check, in the caller's transaction."""
    stored = _store({i: event for i, event in enumerate(events) if not isinstance(event, Refusal)})
    return [event if isinstance(event, Refusal) else stored[i] for i, event in enumerate(events)]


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


class _Entry(msgspec.Struct):
    index: int
    checked: CheckedEvent
    plan: fanout.Plan
    row: _EventRow
    # None if it has been stored as a new event.
    original: repeats.Original | None = None


def _store(valid: dict[int, CheckedEvent]) -> dict[int, Receipt | Refusal]:
    routes = fanout.routes({checked.merchant for checked in valid.values()})
    now, ids = timezone.now(), event_ids.first(list(valid.values()))
    results: dict[int, Receipt | Refusal] = {}
    entries = []
    for (index, checked), id in zip(valid.items(), ids, strict=True):
        if checked.merchant not in routes:
            reason = f"there is no merchant {checked.merchant!r}. Create it first."
            results[index] = Invalid(reason, "merchant")
            continue
        plan = fanout.plan(checked, routes[checked.merchant])
        # A microsecond apart, so that lists and replays keep the batch's order.
        row = _row(checked, id, now + timedelta(microseconds=index), plan)
        entries.append(_Entry(index, checked, plan, row))

    # In key order, so that two batches with the same keys wait for each other and do not deadlock.
    ordered = sorted(
        entries, key=lambda e: (e.row.idempotency_key or "", e.row.merchant_id, e.row.type)
    )
    _insert(ordered)
    new = [entry for entry in entries if entry.original is None]
    _fan_out(new)
    for entry in ordered:
        if entry.original is None:
            results[entry.index] = Receipt(entry.row.id, entry.row.fanout)
            continue
        try:
            deliveries = repeats.accept(
                entry.checked, entry.original, routes[entry.checked.merchant]
            )
            results[entry.index] = Receipt(entry.original.id, deliveries, repeat=True)
        except Conflict as conflict:
            results[entry.index] = conflict
    return results


def _insert(entries: list[_Entry]) -> None:
    """Store each one's row, or find the event that it repeats."""
    while entries:
        # Equal keys have equal ids, and the first of them is the one to store.
        firsts: dict[UUID, _EventRow] = {}
        for entry in entries:
            firsts.setdefault(entry.row.id, entry.row)
        inserted = {
            row.id
            for row in sql.fetch("publishing/insert_events", _Inserted, list(firsts.values()))
        }
        others = [e for e in entries if e.row.id not in inserted or firsts[e.row.id] is not e.row]
        found = sql.fetch(
            "publishing/events_by_idempotency_key", repeats.Original, [e.row for e in others]
        )
        originals = {original.repeated_by: original for original in found}
        for entry in others:
            entry.original = originals.get(entry.row.id)
        # Neither stored nor a repeat: its id belonged to an event that has been pruned.
        entries = [entry for entry in others if entry.original is None]
        for entry in entries:
            id = event_ids.after(entry.row.id)
            entry.row = _row(entry.checked, id, entry.row.accepted_at, entry.plan)


def _fan_out(new: list[_Entry]) -> None:
    """Write what goes with new events. A statement that has no rows is not run."""
    addressed, later_bodies, misses, left_out = [], [], [], []
    for entry in new:
        row, plan = entry.row, entry.plan
        addressed += plan.addressed(row.id, row.type)
        if len(entry.checked.data) > 1:
            later_bodies += _later_bodies(entry.checked, row)
        if plan.misses or plan.not_supplied:
            left_out.append((row.type, plan))
            about = {"event_id": row.id, "type": row.type, "created_at": row.accepted_at}
            misses += [Miss(endpoint_id=id, version=n, **about) for id, n in plan.misses.items()]
    sql.execute("publishing/insert_bodies", later_bodies)
    queueing.enqueue(addressed, Delivery.Trigger.PUBLISH)
    if new:
        sql.execute("publishing/count_accepted", count=len(new))
    if left_out:
        Miss.objects.bulk_create(misses)
        fanout.count_left_out(left_out)


def _row(checked: CheckedEvent, id: UUID, accepted_at: datetime, plan: fanout.Plan) -> _EventRow:
    return _EventRow(
        id=id,
        merchant_id=checked.merchant,
        type=checked.type,
        version=checked.version,
        accepted_at=accepted_at,
        idempotency_key=checked.stored_key,
        subject=checked.subject,
        payment_id=checked.payment_id,
        order_id=checked.order_id,
        test=checked.test,
        fanout=len(plan.recipients),
        body=_body(checked, id, accepted_at, checked.version),
        exclusions=msgspec.json.encode(plan.exclusions).decode() if plan.exclusions else None,
    )


def _later_bodies(checked: CheckedEvent, row: _EventRow) -> list[_BodyRow]:
    return [
        _BodyRow(row.id, version, _body(checked, row.id, row.accepted_at, version))
        for version in checked.data
        if version != row.version
    ]


def _body(checked: CheckedEvent, id: UUID, accepted_at: datetime, version: int) -> bytes:
    time, data = checked.time or accepted_at, checked.data[version].raw
    return envelope.build(
        id, checked.type, time, version, data, subject=checked.subject, test=checked.test
    )
