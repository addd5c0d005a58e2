"""A merchant's deliveries and events, by whatever id it has to hand."""

from typing import Any
from uuid import UUID

from webhooks.history import delivery_log, lookups, references
from webhooks.history.paging import Window
from webhooks.history.selections import Selection
from webhooks.models import Delivery, Event
from webhooks.reporting.capped_counts import CappedCount
from webhooks.support import pasted_text

MOST_NAMED = 1000


def deliveries(
    merchant_id: str, window: Window, *, q: str, endpoint: UUID | None, status: str | None
) -> tuple[list[Delivery], CappedCount]:
    """One page, and the total of all pages."""
    if not q:
        rows = lookups.deliveries(merchant_id, window, endpoint_id=endpoint, status=status)
        selection = Selection(merchant_id, endpoint, since=window.since, until=window.until)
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
    merchant_id: str, window: Window, *, q: str, type: str | None, mode: str | None
) -> tuple[list[Event], CappedCount]:
    equal: dict[str, Any] = {"test": mode == "test"} | ({"type": type} if type else {})
    found = lookups.matching_events(merchant_id, **equal).prefetch_related("deliveries")
    if q:
        found = found.filter(id__in=_named(merchant_id, pasted_text.terms(q)))
    return window.of(found, "accepted_at"), window.total(found, "accepted_at")


def _named(merchant_id: str, terms: set[str]) -> set[UUID]:
    return pasted_text.ids(terms) | references.event_ids(terms, [merchant_id], MOST_NAMED)
