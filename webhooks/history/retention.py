"""Deleting what is older than `WEBHOOKS_RETENTION_DAYS`, in steps too small to delay anything.

An event goes together with its deliveries and their attempts. It stays for as long as one of them
is pending or held, or has only just become a dead letter.
"""

import time
from collections.abc import Callable
from datetime import datetime, timedelta

import msgspec
from django.conf import settings
from django.db.models import Min, Model, QuerySet
from django.utils import timezone

from webhooks import sql
from webhooks.history import replay
from webhooks.models import Bookmark, Event
from webhooks.reporting import counters

STEP = 1000
# Under the job's 10 s period, so that runs do not pile up. The next one carries on.
RUN_SECONDS = 9
# After each step, rest for this share of the time it took, however loaded the database is.
REST = 0.25
# While this many events a second come in, pruning only keeps ahead of them and leaves the
# database to sending. The lead also makes up for the gap between runs.
BUSY_RATE, LEAD = 500, 1.25
RATE_WINDOW = timedelta(seconds=3)
# A replay that began inside the window has long finished with an event by the time it goes.
REPLAY_MARGIN = timedelta(minutes=10)
# Time for support to see why a delivery died, even if its event was old by then.
DEAD_LETTERS_STAY = timedelta(days=7)
# Events that had to stay are looked at again this often, and cost nothing in between.
ROUND = timedelta(minutes=15)


class _Gone(msgspec.Struct):
    id: sql.Id


class _GoneEvent(_Gone):
    idempotency_key: str | None


def prune_events() -> int:
    """Return how many went."""
    cutoff = replay.window_start() - REPLAY_MARGIN
    # Not `exists`, for which a planner that expects a match reads the whole table to find none.
    oldest = Event.objects.aggregate(at=Min("accepted_at"))["at"]
    if oldest is None or oldest > cutoff:
        return 0
    Bookmark.objects.get_or_create(job="retention")
    time_is_up, pruned = deadline_check(), 0
    while not time_is_up():
        started = time.monotonic()
        count, more = _prune_step(cutoff)
        pruned += count
        if not more:
            break
        rate = _events_per_second()
        time.sleep(rest_after(count, time.monotonic() - started, rate))
    return pruned


def rest_after(pruned: int, seconds: float, incoming_rate: float) -> float:
    paced = pruned / (incoming_rate * LEAD) - seconds if incoming_rate >= BUSY_RATE else 0
    return max(seconds * REST, paced)


def _ids_remembered() -> timedelta:
    """How long receivers keep an event's id. It may have been sent just before it was pruned."""
    return timedelta(days=2 * settings.WEBHOOKS_RETENTION_DAYS + 1)


def _events_per_second() -> float:
    with sql.indexed_read():
        recent = Event.objects.filter(accepted_at__gt=timezone.now() - RATE_WINDOW).count()
    return recent / RATE_WINDOW.total_seconds()


def _prune_step(cutoff: datetime) -> tuple[int, bool]:
    """Prune among the next events after the bookmark, and say whether there are more."""
    now = timezone.now()
    with sql.indexed_transaction(durable=False):
        free = Bookmark.objects.select_for_update(skip_locked=True)
        bookmark = free.filter(job="retention").first()
        if bookmark is None:
            return 0, False  # Another worker is at it.
        after = bookmark.position or counters.BEGINNING
        ahead = Event.objects.filter(accepted_at__gt=after, accepted_at__lte=cutoff)
        times = ahead.order_by("accepted_at").values_list("accepted_at", flat=True)
        last = times[STEP - 1 :].first()
        stay = min(DEAD_LETTERS_STAY, timedelta(days=settings.WEBHOOKS_RETENTION_DAYS))
        expired = sql.fetch(
            "history/prune_events",
            _GoneEvent,
            after=after,
            until=last or cutoff,
            died_since=now - stay,
        )
        sql.execute("history/spend_ids", expired, now=now)
        sql.execute("history/prune_spent_ids", before=now - _ids_remembered(), limit=2 * STEP)
        sql.execute("history/prune_bodies", expired)
        sql.execute("history/prune_misses", expired)
        sql.execute("history/prune_attempts", sql.fetch("history/prune_deliveries", _Gone, expired))

        bookmark.position = last or cutoff
        bookmark.started_at = bookmark.started_at or now
        if last is None and now - bookmark.started_at > ROUND:
            bookmark.position = bookmark.started_at = None
        bookmark.save()
    return len(expired), bookmark.position != cutoff


def delete_in_steps(rows: QuerySet[Model]) -> None:
    time_is_up = deadline_check()
    while not time_is_up() and (keys := list(rows.values_list("pk", flat=True)[:STEP])):
        rows.filter(pk__in=keys).delete()


def deadline_check() -> Callable[[], bool]:
    """A function that says whether this run of a job has used up its time."""
    deadline = time.monotonic() + RUN_SECONDS
    return lambda: time.monotonic() > deadline
