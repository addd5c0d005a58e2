"""Marking the dead letters that have been replayed, so that counts can pass over them.

Telling whether a delivery has a successor costs an index probe, and the mark saves it. A missing
mark is never wrong, only slower: `unreplayed` makes that probe for each letter without one. So
format 2's processes may replay without marking, and a delivery may die after its successor is made.
"""

from collections.abc import Callable, Sequence
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet

from webhooks import formats, sql
from webhooks.deliveries.queueing import Addressed
from webhooks.models import Bookmark, Delivery
from webhooks.models.days import UNDATED
from webhooks.models.delivery import has_successor

JOB = "replay marks"
# How many dead letters one step of the backfill looks at.
STEP = 2000
# The bits of a delivery's id that follow its time in milliseconds.
_BITS_AFTER_TIME = 80


def mark(queued: Sequence[Addressed]) -> None:
    """Call it in the transaction that has made these deliveries."""
    events, days = {each.event_id for each in queued}, {each.day for each in queued}
    _mark(_dead().filter(event__in=events, day__in={UNDATED, *days}))


def backfill(time_is_up: Callable[[], bool]) -> None:
    """Look once at each dead letter, oldest first. It waits until format 2 can replay no more."""
    if formats.in_force() < formats.NEWEST:
        return
    Bookmark.objects.get_or_create(job=JOB)
    while not time_is_up() and _step():
        pass


def _step() -> bool:
    """Returns whether there is more to do. The bookmark's page is the time that ids start with."""
    with sql.indexed_transaction(durable=False):
        bookmark = Bookmark.objects.select_for_update(skip_locked=True).filter(job=JOB).first()
        if bookmark is None:
            return False  # Another worker is at it.
        rest = _dead().filter(id__gte=UUID(int=(bookmark.page or 0) << _BITS_AFTER_TIME))
        ids = list(rest.order_by("id").values_list("id", flat=True)[:STEP])
        if not ids:
            return False
        bookmark.page = (ids[-1].int >> _BITS_AFTER_TIME) + 1
        _mark(rest.filter(id__lt=UUID(int=bookmark.page << _BITS_AFTER_TIME)))
        bookmark.save()
    return True


def _dead() -> QuerySet[Delivery]:
    return Delivery.objects.filter(status=Delivery.Status.DEAD)


@transaction.atomic(savepoint=False)
def _mark(dead: QuerySet[Delivery]) -> None:
    # No mark is worth waiting for a lock.
    free = dead.filter(has_successor(), replayed=False).select_for_update(skip_locked=True)
    if rows := dict(free.values_list("id", "day")):
        _dead().filter(id__in=rows, day__in=set(rows.values())).update(replayed=True)
