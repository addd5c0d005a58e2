"""A merchant's deliveries and events, by whatever id it has to hand."""

from contextlib import suppress
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import Prefetch, Q, QuerySet, prefetch_related_objects

from webhooks import history
from webhooks.history import delivery_log
from webhooks.history.paging import Window
from webhooks.models import Attempt, Delivery, Event, Lookup
from webhooks.support import search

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
) -> list[Delivery]:
    window = Window(limit, cursor, since, until)
    if not q:
        return history.deliveries(merchant_id, window, endpoint_id=endpoint, status=status)
    terms = search.terms(q)
    owned = Delivery.objects.filter(event__merchant_id=merchant_id)
    if endpoint:
        owned = owned.filter(endpoint=endpoint)
    if status:
        owned = owned.filter(status=status)
    # Two queries, since no index serves the two conditions at once.
    by_id = window.of(owned.filter(id__in=_ids(terms)), "created_at")
    return by_id or window.of(owned.filter(event__in=_named(merchant_id, terms)), "created_at")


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
) -> list[Event]:
    window = Window(limit, cursor, since, until)
    equal: dict[str, Any] = {"test": mode == "test"} | ({"type": type} if type else {})
    if not q:
        return history.events(merchant_id, window, **equal)
    named = _named(merchant_id, search.terms(q)).filter(**equal)
    return window.of(named.defer("body"), "accepted_at")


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


def _named(merchant_id: str, terms: set[str]) -> QuerySet[Event]:
    references = Q(order_id__in=terms) | Q(payment_id__in=terms) | Q(subject__in=terms)
    # Read first, since an OR with a subquery would keep the others from using their indexes.
    named = Lookup.objects.filter(merchant=merchant_id, value__in=terms)
    ids = {*_ids(terms), *named.values_list("event", flat=True)[:MOST_NAMED]}
    return Event.objects.filter(references | Q(id__in=ids), merchant_id=merchant_id)


def _ids(terms: set[str]) -> set[UUID]:
    ids = set()
    for term in terms:
        with suppress(ValueError):
            ids.add(UUID(term))
    return ids
