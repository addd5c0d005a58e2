"""A withdrawal, cut into the steps of a job.

It runs in an emergency, beside everything else, which sets two constraints:

- One busy row must not hold up the others, and the job must not deadlock with a dispatcher or with
  a poll of the feed. So a step passes over whatever is locked.
- An event's time is taken before its commit, so it can appear inside the range after the job has
  passed that place.

So the job goes over its events again and again. It ends once every publish that was open at the end
of its first round is over, and it then finds nothing left. Repeating a step is harmless.
"""

import time
from datetime import datetime, timedelta
from uuid import UUID

import msgspec
from django.db import connection, transaction
from django.db.models import F
from django.db.models.functions import Coalesce, NullIf
from django.utils import timezone

from webhooks import sql
from webhooks.history import replay
from webhooks.models import BulkJob, Delivery, Event, Miss, Tally, Withdrawal
from webhooks.models.days import days_of
from webhooks.models.event import NEVER_IN_FEED
from webhooks.reporting.tallies import Tallies
from webhooks.support.withdrawals import Scope

# A publisher reads its clock a moment before it writes, and that clock may be a little behind ours.
# This long after the end of a range, every publish inside it has begun to write.
PUBLISHING_LAG = timedelta(seconds=1)
# The wait between two rounds.
REST_SECONDS = 0.2


class _Cursor(msgspec.Struct):
    # The time and id of the last event of this round.
    after: tuple[datetime, UUID] | None = None
    # The transactions that may still commit an event inside the range. None until they are known.
    open_publishes: set[str] | None = None


class _Transaction(msgspec.Struct):
    id: str


def run_step(withdrawal: Withdrawal, cursor: str) -> str | None:
    """Return the cursor of the next step, or None if the work is done."""
    at = _read(cursor)
    left = Scope.of(withdrawal).events.filter(withdrawn_at=None)
    if events := replay.next_step(left, at.after):
        _withdraw(withdrawal, events)
        at.after = events[-1].accepted_at, events[-1].id
    else:
        # In this order, so that whatever those publishes committed is seen.
        at = _Cursor(None, _still_open(withdrawal, at.open_publishes))
        if at.open_publishes == set() and not left.exists():
            return None
        time.sleep(REST_SECONDS)
    return msgspec.json.encode(at).decode()


def is_first_round(cursor: str) -> bool:
    return _read(cursor).open_publishes is None


def waits_for_publishes(withdrawal: Withdrawal) -> bool:
    return not withdrawal.job.finished_at and bool(_read(withdrawal.job.cursor).open_publishes)


def _read(cursor: str) -> _Cursor:
    return msgspec.json.decode(cursor or "{}", type=_Cursor)


def _still_open(withdrawal: Withdrawal, earlier: set[str] | None) -> set[str] | None:
    if withdrawal.until is None:
        return set()
    if withdrawal.until <= timezone.now() < withdrawal.until + PUBLISHING_LAG:
        return None
    if connection.vendor != "postgresql":
        # SQLite has one writer at a time, so beginning a transaction waits for an open publish.
        with transaction.atomic():
            return set()
    now_open = {row.id for row in sql.fetch("support/open_publishes", _Transaction)}
    return now_open if earlier is None else now_open & earlier


@transaction.atomic
def _withdraw(withdrawal: Withdrawal, events: list[Event]) -> None:
    days, now = days_of(events), timezone.now()
    standing = Event.objects.filter(day__in=days, withdrawn_at=None)
    # The lock must come before the deliveries are read. See `history.event_locks`.
    free = standing.filter(id__in=[event.id for event in events]).select_for_update(
        skip_locked=True
    )
    ids = set(free.values_list("id", flat=True))
    waiting = Delivery.objects.queued().filter(event__in=ids)
    free_deliveries = waiting.select_for_update(skip_locked=True).values_list("id", flat=True)
    # A request may be in flight for any of them. A 2xx to it still makes the delivery delivered.
    cancelled = (
        Delivery.objects.queued()
        .filter(id__in=list(free_deliveries))
        .update(
            status=Delivery.Status.CANCELLED,
            reason=Delivery.Reason.WITHDRAWN,
            settled_at=now,
            due_at=None,
        )
    )
    # An event whose delivery was locked is left for the next round.
    ids -= set(waiting.values_list("event", flat=True))
    withdrawn = standing.filter(id__in=ids).update(
        withdrawal=withdrawal,
        withdrawn_at=now,
        feed_position=Coalesce(NullIf("feed_position", 0), NEVER_IN_FEED),
    )
    # A miss tells its merchant that the event can still be supplied.
    Miss.objects.filter(event__in=ids, day__in=days).delete()

    Withdrawal.objects.filter(id=withdrawal.id).update(cancelled=F("cancelled") + cancelled)
    BulkJob.objects.filter(id=withdrawal.job_id).update(examined=F("examined") + withdrawn)
    tallies = Tallies()
    tallies.add(Tally.Metric.WITHDRAWN_EVENTS, count=withdrawn)
    tallies.add(Tally.Metric.WITHDRAWN_DELIVERIES, count=cancelled)
    tallies.save()
