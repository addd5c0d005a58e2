"""A merchant's events and deliveries, newest first, a page at a time."""

from collections.abc import Sequence
from datetime import UTC, date, datetime
from typing import Any
from uuid import UUID

import msgspec
from django.db.models import Q, QuerySet

from webhooks import sql
from webhooks.deliveries import first_success
from webhooks.history import references
from webhooks.history.paging import Window
from webhooks.http import page_size
from webhooks.models import Attempt, Delivery, Endpoint, Event, EventBody, Lookup, finding
from webhooks.models.days import days_of
from webhooks.models.event import BODY_SIZE
from webhooks.models.lookup import EXTERNAL_ID
from webhooks.subscriptions import parents

EARLIEST, LATEST = datetime(1970, 1, 1, tzinfo=UTC), datetime(9999, 1, 1, tzinfo=UTC)
# A receiver can answer with control characters, each of which takes six bytes in JSON.
_LONGEST_ESCAPE = 6
# Each attempt can hold 16 KiB of an answer, and a delivery can have thousands of probes.
_ATTEMPTS_AT_ONCE = 50


def find_event(merchant_id: str, event_id: UUID) -> Event:
    """One of its own, or of a child's that was published while it was the parent."""
    return finding.by_id(parents.readable_by(merchant_id), event_id, "event")


def find_delivery(merchant_id: str, delivery_id: UUID) -> Delivery:
    owned = Delivery.objects.filter(endpoint__merchant_id=merchant_id)
    return finding.by_id(owned.select_related("event", "endpoint"), delivery_id, "delivery")


def attempts_of(delivery: Delivery) -> list[Attempt]:
    """Oldest first, leaving out any that was recorded after the delivery's status was read."""
    only = first_success.unpack(delivery)
    return [only] if only else list(_attempt_rows(delivery))


def latest_attempts(delivery: Delivery, before: int | None) -> list[Attempt]:
    """As many as fit in an answer beside the payload, of those numbered below `before`."""
    if only := first_success.unpack(delivery):
        return [] if before == only.number else [only]
    attempts = _attempt_rows(delivery).filter(Q(number__lt=before) if before else Q())
    room, fitting = page_size.MAX_BYTES - len(delivery.body), list[Attempt]()
    # Only a decrypted attempt can be measured, so they are read a few at a time.
    while some := list(attempts.reverse()[len(fitting) :][:_ATTEMPTS_AT_ONCE]):
        for attempt in some:
            texts = attempt.error or "", attempt.url, attempt.request_headers
            answer = attempt.response_headers, attempt.response_body
            length = sum(map(len, texts)) + sum(map(len, answer))
            room -= _LONGEST_ESCAPE * length + page_size.ROW_BYTES
            if room < 0 and fitting:
                return fitting[::-1]
            fitting.append(attempt)
        if len(some) < _ATTEMPTS_AT_ONCE:
            break
    return fitting[::-1]


def _attempt_rows(delivery: Delivery) -> QuerySet[Attempt]:
    rows = delivery.attempts.filter(day__in=days_of([delivery]))
    return rows.filter(number__lte=delivery.attempt_count).order_by("number")


def events(merchant_id: str, window: Window, **filters: Any) -> list[Event]:
    return window.of(matching_events(merchant_id, **filters), "accepted_at")


def matching_events(
    merchant_id: str,
    *,
    lookup: tuple[str, str] | None = None,
    external_id: str | None = None,
    **equal: object,
) -> QuerySet[Event]:
    """`lookup` is a field and its value, and `equal` filters on columns. No body is loaded."""
    found = references.exactly(Event.objects.filter(merchant_id=merchant_id), **equal)
    external = (EXTERNAL_ID, external_id) if external_id else None
    for field, value in filter(None, [lookup, external]):
        named = references.exactly(
            Lookup.objects.filter(merchant=merchant_id), field=field, value=value
        )
        found = found.filter(id__in=named.values("event"))
    return found.defer("body")


def body_sizes(events: Sequence[Event]) -> dict[UUID, dict[int, int]]:
    """The bytes of each version of each event."""
    ids, days = [event.id for event in events], days_of(events)
    sizes: dict[UUID, dict[int, int]] = {event.id: {event.version: 0} for event in events}
    later = EventBody.objects.filter(event__in=ids, day__in=days)
    for id, version, size in (
        *Event.objects.filter(id__in=ids, day__in=days).values_list("id", "version", BODY_SIZE),
        *later.values_list("event", "version", BODY_SIZE),
    ):
        sizes[id][version] = size
    return sizes


def with_bodies(events: Sequence[Event]) -> list[Event]:
    """The same events with every version loaded, less any that has just been pruned."""
    ids = [event.id for event in events]
    stored = Event.objects.filter(day__in=days_of(events))
    whole = stored.prefetch_related("later_bodies", "misses__endpoint").in_bulk(ids)
    return [whole[event.id] for event in events if event.id in whole]


class _Queue(msgspec.Struct):
    endpoint_id: UUID
    status: str


class _Entry(msgspec.Struct):
    id: UUID
    created_at: datetime
    day: date


def deliveries(
    merchant_id: str,
    window: Window,
    *,
    event_id: UUID | None = None,
    endpoint_id: UUID | None = None,
    status: str | None = None,
) -> list[Delivery]:
    owned = Endpoint.objects.filter(merchant_id=merchant_id).values_list("id", flat=True)
    endpoint_ids = [id for id in owned if endpoint_id in (None, id)]
    if not event_id:
        return deliveries_at(endpoint_ids, status, window)
    of_event = Delivery.objects.filter(event=event_id, endpoint__in=endpoint_ids)
    return window.of(of_event.filter(status=status) if status else of_event, "created_at")


def deliveries_at(endpoint_ids: list[UUID], status: str | None, window: Window) -> list[Delivery]:
    statuses = [status] if status else Delivery.Status.values
    before, before_id = min(window.after or _end(None), _end(window.until))
    entries = sql.fetch(
        "history/delivery_log",
        _Entry,
        [_Queue(id, state) for id in endpoint_ids for state in statuses],
        since=window.since or EARLIEST,
        before=before,
        before_id=before_id,
        limit=window.limit,
    )
    found = Delivery.objects.filter(id__in=[e.id for e in entries], day__in=days_of(entries))
    return window.of(found, "created_at")


def _end(until: datetime | None) -> tuple[datetime, UUID]:
    return until or LATEST, UUID(int=0)
