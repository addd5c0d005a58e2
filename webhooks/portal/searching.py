"""A merchant's deliveries and events, by whatever id it has to hand."""

from typing import Any
from uuid import UUID

from django.db.models import Prefetch, QuerySet

from webhooks.history import delivery_log, lookups
from webhooks.history.paging import Window
from webhooks.history.selections import Selection
from webhooks.models import Delivery, Endpoint, Event
from webhooks.reporting.capped_counts import CappedCount
from webhooks.subscriptions import parents
from webhooks.support import pasted_text, search
from webhooks.support.pasted_text import PastedText

# A search lists the deliveries of this many of the newest events that match.
MOST_NAMED = 1000


def deliveries(
    merchant_id: str, window: Window, *, q: str, endpoint: UUID | None, status: str | None
) -> tuple[list[Delivery], CappedCount]:
    """One page, and the total of all pages."""
    if not q:
        rows = lookups.deliveries(merchant_id, window, endpoint_id=endpoint, status=status)
        selection = Selection(merchant_id, endpoint, since=window.since, until=window.until)
        return rows, delivery_log.total(selection, status)
    owned = Delivery.objects.filter(endpoint__merchant_id=merchant_id)
    if endpoint:
        owned = owned.filter(endpoint=endpoint)
    if status:
        owned = owned.filter(status=status)
    # Two queries, since no index serves the two conditions at once.
    found = owned.filter(id__in=pasted_text.ids(PastedText(q).terms))
    if not found.exists():
        found = owned.filter(event__in=list(_named(merchant_id, q)[:MOST_NAMED]))
    return window.of(found, "created_at"), window.total(found, "created_at")


def events(
    merchant_id: str, window: Window, *, q: str, type: str | None, mode: str | None
) -> tuple[list[Event], CappedCount]:
    equal: dict[str, Any] = {"type": type} if type else {}
    if mode:
        equal["test"] = mode == Endpoint.Mode.TEST
    # A parent's deliveries of them are not the merchant's to see.
    own = Prefetch("deliveries", Delivery.objects.filter(endpoint__merchant=merchant_id))
    found = lookups.matching_events(merchant_id, **equal).prefetch_related(own)
    if q:
        found = search.events(found, q, merchant_id=merchant_id)
    return window.of(found, "accepted_at"), window.total(found, "accepted_at")


def _named(merchant_id: str, q: str) -> QuerySet[Event, UUID]:
    if Endpoint.objects.filter(merchant=merchant_id, children=True).exists():
        events = search.events(parents.readable_by(merchant_id), q)
    else:
        events = search.events(lookups.matching_events(merchant_id), q, merchant_id=merchant_id)
    return events.order_by("-accepted_at").values_list("id", flat=True)
