"""Keeping waiting deliveries in step with their endpoint: pending, held or cancelled.

The endpoint's status alone decides what is sent, since every claim checks it. The rows follow
in short transactions, and `reconcile` finds those that a racing publisher committed too late.

A delivery with an `unfiltered_type` also stays held while that type's filters have lapsed. After
that it is judged by the new filters before it is released.
"""

import time
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from webhooks import content_filters, routing, wakeups
from webhooks.models import Delivery, Endpoint, Event, delivery

STEP = 2000
# Under the job's 10 s period, so that runs do not pile up. The next one carries on.
RECONCILE_SECONDS = 8
_OF_THE_QUEUE = ("due_at", "claim", "claimed_until")

Status = Delivery.Status


def align_soon(endpoint: Endpoint) -> None:
    """Move the first deliveries now, and leave a large remainder to a worker."""
    if _step(endpoint):
        wakeups.after_commit(wakeups.RECONCILE)


@transaction.atomic
def filters_saved(endpoint: Endpoint) -> None:
    """Judge the first of what was held for these filters, even if it cannot be sent yet."""
    current = Endpoint.objects.select_for_update(no_key=True).get(id=endpoint.id)
    _judge(current, _oldest(_movable(current).exclude(unfiltered_type=None)))
    align_soon(current)


def reconcile() -> None:
    pending, held = (Q(delivery.has_deliveries(status)) for status in (Status.PENDING, Status.HELD))
    active, deleted = Q(status=Endpoint.Status.ACTIVE), Q(status=Endpoint.Status.DELETED)
    unfinished = list(Endpoint.objects.filter((~active & pending) | ((active | deleted) & held)))
    deadline = time.monotonic() + RECONCILE_SECONDS
    while unfinished and time.monotonic() < deadline:
        unfinished = [endpoint for endpoint in unfinished if _step(endpoint)]


@transaction.atomic
def _step(endpoint: Endpoint) -> bool:
    """Move the oldest deliveries that are out of step, and say whether more may be left."""
    # Locked, so that the status cannot change under us and two releases keep the order.
    current = Endpoint.objects.select_for_update(no_key=True).get(id=endpoint.id)
    wanted = delivery.waiting_status(current.status)
    now = timezone.now()
    changes: dict[str, Any] = {"status": wanted, **dict.fromkeys(_OF_THE_QUEUE)}
    if wanted == Status.PENDING:
        changes |= {
            "due_at": delivery.behind_fresh_events(now),
            "trigger": Delivery.Trigger.RELEASE,
            "failures": 0,
            "first_attempt_at": None,
        }
    elif wanted == Status.CANCELLED:
        changes["settled_at"] = now

    moved = 0
    for status in {Status.PENDING.value, Status.HELD.value} - {wanted}:
        if wanted == Status.PENDING:
            ids = _oldest(_movable(current))
            moved += _judge(current, ids)
        else:
            ids = _oldest(current.deliveries.filter(status=status))
        moved += Delivery.objects.filter(id__in=ids, settled_at=None).update(**changes)
    if moved and wanted == Status.PENDING:
        wakeups.after_commit(wakeups.DISPATCH)
    return moved >= STEP


def _movable(endpoint: Endpoint) -> QuerySet[Delivery]:
    """Its held deliveries, less those that still wait for filters."""
    held = endpoint.deliveries.filter(status=Status.HELD)
    return held.exclude(unfiltered_type__in=list(content_filters.lapsed(endpoint)))


def _oldest(deliveries: QuerySet[Delivery]) -> list[UUID]:
    oldest = (
        deliveries.exclude(claimed_until__gt=timezone.now())  # Its answer is on the way.
        .order_by("created_at", "id")
        .select_for_update(no_key=True, skip_locked=True)
    )
    return list(oldest.values_list("id", flat=True)[:STEP])


def _judge(endpoint: Endpoint, ids: list[UUID]) -> int:
    """Cancel those that waited for its filters and do not pass them. Returns how many."""
    waited = Delivery.objects.filter(id__in=ids).exclude(unfiltered_type=None)
    events = list(Event.objects.filter(id__in=waited.values("event")).only("type", "version"))
    if not events:
        return 0
    verdicts = routing.judge(endpoint, [event for event in events if endpoint.wants(event.type)])
    excluded = waited.exclude(event__in=[v.event.id for v in verdicts if v.passes])
    cancelled = excluded.update(status=Status.CANCELLED, settled_at=timezone.now())
    waited.filter(settled_at=None).update(unfiltered_type=None)
    return cancelled
