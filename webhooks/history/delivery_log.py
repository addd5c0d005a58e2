"""Deliveries across all merchants, newest first, from whichever index suits the filters."""

from datetime import datetime
from uuid import UUID

from django.db.models import OuterRef, Prefetch, Q, QuerySet, Subquery, prefetch_related_objects

from webhooks import sql
from webhooks.deliveries import first_success
from webhooks.history import lookups
from webhooks.history.paging import Window
from webhooks.history.selections import Selection
from webhooks.models import Attempt, Delivery, Endpoint, Event, delivery
from webhooks.models.attempt import FAILED
from webhooks.models.days import days_of
from webhooks.models.delivery import DeliveryQuerySet
from webhooks.reporting.capped_counts import CappedCount

Status = Delivery.Status

_ID_RANDOM_BITS = 62


def page(selection: Selection, status: str | None, window: Window) -> list[Delivery]:
    if selection.merchant or selection.endpoint:
        return lookups.deliveries_at(endpoint_ids(selection), status, window)
    if status in (None, Status.DELIVERED, Status.HELD, Status.DEAD):
        rows = Delivery.objects.filter(made_between(window.since, window.until))
        return window.by_id(rows.filter(status=status) if status else rows)
    return lookups.deliveries_at(_latest_endpoints(status, window), status, window)


def total(selection: Selection, status: str | None) -> CappedCount:
    """How many rows there are on all the pages that `page` gives."""
    if selection.merchant or selection.endpoint or status == Status.CANCELLED:
        rows = Delivery.objects.filter(
            selection.within("created_at"),
            endpoint__in=endpoint_ids(selection),
            status__in=[status] if status else Status.values,
        )
        order = "endpoint"
    else:
        rows, order = Delivery.objects.filter(made_between(selection.since, selection.until)), "id"
        rows = rows.filter(status=status) if status else rows
    with sql.indexed_read():
        return CappedCount.of(rows.order_by(order).values(order))


def delivered_since(time: datetime) -> DeliveryQuerySet:
    """By when they were delivered, which after a hold is long after they were queued."""
    return Delivery.objects.filter(status=Status.DELIVERED, settled_at__gte=time)


def failed_attempts() -> QuerySet[Attempt]:
    return Attempt.objects.filter(FAILED)


def endpoint_ids(selection: Selection) -> list[UUID]:
    given = {"merchant": selection.merchant, "id": selection.endpoint}
    endpoints = Endpoint.objects.filter(**{name: v for name, v in given.items() if v})
    return list(endpoints.values_list("id", flat=True))


def made_between(since: datetime | None, until: datetime | None) -> Q:
    """An id starts with its delivery's time, so a range of ids needs no index on that time."""
    bounds = {"id__gte": since, "id__lt": until}
    return Q(**{lookup: _first_id(time) for lookup, time in bounds.items() if time})


def for_a_list(deliveries: list[Delivery]) -> list[Delivery]:
    """Load what a list shows beside each: its event, its endpoint and its `last_attempt`."""
    events = Prefetch("event", Event.objects.defer("body"))
    prefetch_related_objects(deliveries, events, "endpoint__merchant")
    last = last_attempts(deliveries)
    for each in deliveries:
        vars(each)["last_attempt"] = last.get(each.id)
    return deliveries


def last_attempts(deliveries: list[Delivery]) -> dict[UUID, Attempt]:
    attempts = Attempt.objects.filter(delivery__in=deliveries, day__in=days_of(deliveries))
    brief = attempts.only("delivery", "number", "outcome", "status_code", "error", "finished_at")
    packed = filter(None, map(first_success.outcome_of, deliveries))
    return {each.delivery_id: each for each in (*brief.order_by("delivery", "number"), *packed)}


def _first_id(time: datetime) -> UUID:
    id = delivery.new_id(min(max(time, lookups.EARLIEST), lookups.LATEST))
    return UUID(int=id.int >> _ID_RANDOM_BITS << _ID_RANDOM_BITS)


def _latest_endpoints(status: str | None, window: Window) -> list[UUID]:
    """The endpoints that can be on this page.

    A page of n rows comes from at most n endpoints, namely those whose own next row is newest.
    """
    own = window.narrow(
        Delivery.objects.filter(endpoint=OuterRef("id"), status=status), "created_at"
    )
    heads = Endpoint.objects.annotate(
        head_time=Subquery(own.values("created_at")[:1]),
    ).values_list("head_time", "id")
    newest = sorted(((time, id) for time, id in heads if time), reverse=True)
    # Rows of the same instant go by id, so endpoints that tie for the last place all stay in.
    return [id for time, id in newest if time >= newest[: window.limit][-1][0]]
