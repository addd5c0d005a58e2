"""Deleting the idempotency keys that nothing needs any longer.

A day's keys are all equal in the index on `used_on`, so a search by it cannot carry on where it
stopped. It would pass again over every key that has been deleted and not yet vacuumed, and while a
dump is open none can be. An index that could carry on would cost each event another random insert.

So once a day the table is read in the order in which it is stored, from a bookmark.
"""

import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

import msgspec
from django.conf import settings
from django.db import transaction
from django.db.models import Min
from django.utils import timezone

from webhooks import sql
from webhooks.models import Bookmark, Event, EventKey

JOB = "key pruning"
# The pages that one step reads. Each holds 140 to 160 keys.
STEP_PAGES = 100


class _Page(msgspec.Struct):
    number: int | None


def prune(time_is_up: Callable[[], bool], rest: float) -> None:
    """After each step, rest for `rest` times as long as it took."""
    before = _forgotten_before()
    bookmark, _ = Bookmark.objects.get_or_create(job=JOB)
    more = bookmark.position != before or bookmark.page is not None
    while more and not time_is_up():
        started = time.monotonic()
        more = _step(before)
        time.sleep((time.monotonic() - started) * rest)


def _forgotten_before() -> datetime:
    """The midnight before which a key's event is gone, and no receiver keeps its id any longer.

    An event can be replayed for one retention period, and receivers keep its id for two more and a
    day.
    """
    before = timezone.now() - timedelta(days=3 * settings.WEBHOOKS_RETENTION_DAYS + 2)
    if oldest := Event.objects.aggregate(at=Min("accepted_at"))["at"]:
        before = min(before, oldest - timedelta(days=1))
    return datetime.combine(before, datetime.min.time(), UTC)


@transaction.atomic
def _step(before: datetime) -> bool:
    """Returns whether there is more to do."""
    bookmark = Bookmark.objects.select_for_update(skip_locked=True).filter(job=JOB).first()
    if bookmark is None:
        return False  # Another worker is at it.
    if bookmark.page is not None:
        start, end = bookmark.page, bookmark.page + STEP_PAGES
        sql.execute("history/prune_keys", start=start, end=end, before=before.date())
        [last] = sql.fetch("history/last_page_of_keys", _Page)
        bookmark.page = end if end <= (last.number or 0) else None
    elif bookmark.position != before:
        # Not `exists`, for which a planner that expects a match reads the whole table to find none.
        oldest = EventKey.objects.aggregate(day=Min("used_on"))["day"]
        bookmark.position = before
        bookmark.page = 0 if oldest and oldest < before.date() else None
    bookmark.save()
    return bookmark.position != before or bookmark.page is not None
