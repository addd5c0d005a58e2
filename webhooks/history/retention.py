"""Deleting what is older than `WEBHOOKS_RETENTION_DAYS`, without delaying anything.

An event goes together with its deliveries and their attempts. It stays for as long as one of them
is pending or held, or has only just become a dead letter.

A day that has partitions goes all at once, after the events that must stay have been carried
forward to the undated ones. Undated events are deleted in small steps.
"""

import time
from collections.abc import Callable
from datetime import date, datetime, timedelta

import msgspec
from django.conf import settings
from django.db import transaction
from django.db.models import Min, Model, QuerySet
from django.utils import timezone

from webhooks import sql
from webhooks.contract.clocks import deadline_check
from webhooks.history import event_keys, key_pruning, own_ids, partitions, replay
from webhooks.models import Attempt, Bookmark, Delivery, Event, EventBody, Lookup, Miss
from webhooks.models.days import UNDATED
from webhooks.reporting import counters

STEP = 1000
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
# A dump can keep a day from being dropped for hours, so only a longer delay is a fault.
TIME_TO_DROP = timedelta(days=1)


class _Gone(msgspec.Struct):
    id: sql.Id


class _GoneEvent(_Gone):
    merchant_id: str
    type: str
    idempotency_key: str | None


def prune_events() -> int:
    """Return how many undated events went."""
    cutoff, time_is_up = _cutoff(), deadline_check()
    make_partitions()
    for day in partitions.days():
        if day >= cutoff.date() or not _expire_day(day, time_is_up):
            break
    pruned = _prune_undated(cutoff, time_is_up)
    key_pruning.prune(time_is_up, REST)
    own_ids.note_finished_upgrade()
    return pruned


def make_partitions() -> None:
    partitions.make_ahead(kept_from=_cutoff().date())


def partition_faults() -> dict[str, str]:
    """A sentence for each day whose partitions should have been made or dropped, by its date."""
    expired_before = (_cutoff() - TIME_TO_DROP).date()
    undropped = {
        str(day): f"The partitions for {day} are past the retention period and still there."
        for day in partitions.days()
        if day < expired_before
    }
    return undropped | {
        str(day): f"A partition for {day} has not been made." for day in partitions.missing_days()
    }


def _cutoff() -> datetime:
    return replay.window_start() - REPLAY_MARGIN


def _died_since() -> datetime:
    stay = min(DEAD_LETTERS_STAY, timedelta(days=settings.WEBHOOKS_RETENTION_DAYS))
    return timezone.now() - stay


def _expire_day(day: date, time_is_up: Callable[[], bool]) -> bool:
    """Return whether the day has gone."""
    while not time_is_up():
        if not _carry_forward(day):
            return partitions.drop(day)
    return False


def _carry_forward(day: date) -> int:
    """Move some of the day's events that must stay, with all that belongs to them."""
    deliveries = Delivery.objects.filter(day=day)
    dead = deliveries.filter(status=Delivery.Status.DEAD, settled_at__gt=_died_since())
    with transaction.atomic():
        # In one statement, so that a delivery which dies meanwhile is found as one or the other.
        staying = (
            deliveries.queued().values_list("event").union(dead.values_list("event"), all=True)
        )
        ids = {id for [id] in staying[:STEP]}
        # These locks keep further attempts from being recorded, and deliveries from settling.
        list(deliveries.queued().filter(event__in=ids).select_for_update(no_key=True).values("id"))
        deliveries.filter(event__in=ids).update(day=UNDATED)
        moved = Delivery.objects.filter(day=UNDATED, event__in=ids).values("id")
        Attempt.objects.filter(day=day, delivery__in=moved).update(day=UNDATED)
        Miss.objects.filter(day=day, event__in=ids).update(day=UNDATED)
        Lookup.objects.filter(day=day, event__in=ids).update(day=UNDATED)
        EventBody.objects.filter(day=day, event__in=ids).update(day=UNDATED)
        Event.objects.filter(day=day, id__in=ids).update(day=UNDATED)
    return len(ids)


def _prune_undated(cutoff: datetime, time_is_up: Callable[[], bool]) -> int:
    # Not `exists`, for which a planner that expects a match reads the whole table to find none.
    oldest = Event.objects.filter(day=UNDATED).aggregate(at=Min("accepted_at"))["at"]
    if oldest is None or oldest > cutoff:
        return 0
    Bookmark.objects.get_or_create(job="retention")
    pruned = 0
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
        ahead = Event.objects.filter(day=UNDATED, accepted_at__gt=after, accepted_at__lte=cutoff)
        times = ahead.order_by("accepted_at").values_list("accepted_at", flat=True)
        last = times[STEP - 1 :].first()
        expired = sql.fetch(
            "history/prune_events",
            _GoneEvent,
            after=after,
            until=last or cutoff,
            died_since=_died_since(),
            day=UNDATED,
        )
        event_keys.note_late_pruning(
            [
                event_keys.key_id(event.merchant_id, event.type, event.idempotency_key)
                for event in expired
                if event.idempotency_key
            ]
        )
        sql.execute("history/prune_bodies", expired, day=UNDATED)
        sql.execute("history/prune_lookups", expired, day=UNDATED)
        sql.execute("history/prune_misses", expired, day=UNDATED)
        deliveries = sql.fetch("history/prune_deliveries", _Gone, expired, day=UNDATED)
        sql.execute("history/prune_attempts", deliveries, day=UNDATED)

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
