"""Cancelling what waits for a parent that a merchant has left.

Nothing is sent to that parent from the moment of the change, because the statement that loads a
delivery also reads its merchant's parent. So publishers need no lock, and the rows can follow in
short transactions. A publish that read the former parent can commit after the change. So the job
`reconcile` keeps looking for a while, and a dispatcher cancels whatever is committed even later.
"""

from datetime import timedelta
from uuid import UUID

from django.db import transaction
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from webhooks.deliveries import holding
from webhooks.messaging import wakeups
from webhooks.models import Delivery, Endpoint, Event, FormerParent
from webhooks.models.delivery import DeliveryQuerySet

# Longer than a group of publishes may stay open, which is 10 s.
OPEN_PUBLISHES = timedelta(seconds=15)
# The most deliveries that one run cancels for one parent. Their ids are held in memory.
MOST_IN_A_RUN = 100_000


def cancel_waiting(parent_id: str) -> None:
    """Do it now if the parent has only a small backlog to look through, or else in a worker."""
    if _waiting(parent_id)[holding.STEP :].exists():
        wakeups.after_commit(wakeups.RECONCILE)
    else:
        _cancel(parent_id)


def reconcile() -> None:
    uncleared = FormerParent.objects.filter(cleared_at=None)
    for parent_id in set(uncleared.values_list("parent", flat=True)):
        began = timezone.now()
        if not _cancel(parent_id):
            settled = uncleared.filter(parent=parent_id, left_at__lt=began - OPEN_PUBLISHES)
            settled.update(cleared_at=timezone.now())


def _waiting(parent_id: str) -> DeliveryQuerySet:
    endpoints = Endpoint.objects.existing().filter(merchant=parent_id, children=True)
    return Delivery.objects.queued().filter(endpoint__in=list(endpoints.only("id")))


def _cancel(parent_id: str) -> bool:
    """Returns whether it found any."""
    # If the merchant has come back, what was queued since it left is wanted.
    departures = FormerParent.objects.filter(
        ~Q(child__parent=parent_id) | Q(left_at__gte=OuterRef(OuterRef("created_at"))),
        child=OuterRef("merchant"),
        parent=parent_id,
        cleared_at=None,
    )
    events = Event.objects.filter(Exists(departures), id=OuterRef("event"), day=OuterRef("day"))
    found = _waiting(parent_id).filter(Exists(events))
    ids = list(found.values_list("id", flat=True)[:MOST_IN_A_RUN])
    for start in range(0, len(ids), holding.STEP):
        _cancel_unlocked(ids[start : start + holding.STEP])
    return bool(ids)


@transaction.atomic
def _cancel_unlocked(ids: list[UUID]) -> None:
    """Waiting for a row that a dispatcher is recording could deadlock. The next run finds it."""
    free = Delivery.objects.queued().by_ids(ids).select_for_update(skip_locked=True)
    locked = Delivery.objects.by_ids(list(free.values_list("id", flat=True)))
    holding.cancel(locked, Delivery.Reason.PARENT_CHANGED)
