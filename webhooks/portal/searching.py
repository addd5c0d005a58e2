"""A merchant's deliveries and events, by whatever id it has to hand."""

from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import Prefetch, prefetch_related_objects

from webhooks import history
from webhooks.history import delivery_log, references
from webhooks.history.paging import Window
from webhooks.history.selections import Selection
from webhooks.models import Attempt, Delivery, Event
from webhooks.reporting.capped_counts import CappedCount
from webhooks.support import pasted_text

MOST_NAMED = 1000


def deliveries(
    merchant_id: str,
    limit: int,
    *,
    q: str,
    endpoint: UUID | None,
    status: str | None,
    since: datetime | None,
    until: datetime | None,
    cursor: tuple[datetime, UUID] | None,
) -> tuple[list[Delivery], CappedCount]:
    """One page, and the total of all pages."""
    window = Window(limit, cursor, since, until)
    if not q:
        rows = history.deliveries(merchant_id, window, endpoint_id=endpoint, status=status)
        selection = Selection(merchant_id, endpoint, since=since, until=until)
        return rows, delivery_log.total(selection, status)
    terms = pasted_text.terms(q)
    owned = Delivery.objects.filter(endpoint__merchant_id=merchant_id)
    if endpoint:
        owned = owned.filter(endpoint=endpoint)
    if status:
        owned = owned.filter(status=status)
    # Two queries, since no index serves the two conditions at once.
    found = owned.filter(id__in=pasted_text.ids(terms))
    if not found.exists():
        found = owned.filter(event__in=_named(merchant_id, terms))
    return window.of(found, "created_at"), window.total(found, "created_at")


def events(
    merchant_id: str,
    limit: int,
    *,
    q: str,
    type: str | None,
    mode: str | None,
    since: datetime | None,
    until: datetime | None,
    cursor: tuple[datetime, UUID] | None,
) -> tuple[list[Event], CappedCount]:
    window = Window(limit, cursor, since, until)
    equal: dict[str, Any] = {"test": mode == "test"} | ({"type": type} if type else {})
    found = history.matching_events(merchant_id, **equal)
    if q:
        found = found.filter(id__in=_named(merchant_id, pasted_text.terms(q)))
    return window.of(found, "accepted_at"), window.total(found, "accepted_at")


def with_last_attempts(rows: list[Delivery]) -> list[tuple[Delivery, Attempt | None]]:
    prefetch_related_objects(rows, "endpoint", Prefetch("event", Event.objects.defer("body")))
    last = delivery_log.last_attempts(rows)
    return [(delivery, last.get(delivery.id)) for delivery in rows]


def with_latest_deliveries(rows: list[Event]) -> list[tuple[Event, list[Delivery]]]:
    """Each event with its latest delivery to each endpoint."""
    prefetch_related_objects(rows, Prefetch("deliveries", Delivery.objects.order_by("id")))
    return [
        (event, list({each.endpoint_id: each for each in event.deliveries.all()}.values()))
        for event in rows
    ]


def _named(merchant_id: str, terms: set[str]) -> set[UUID]:
    return pasted_text.ids(terms) | references.event_ids(terms, [merchant_id], MOST_NAMED)
