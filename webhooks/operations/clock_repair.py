"""The job that puts right the times that were stored while a clock ran ahead.

Once the clock is corrected they lie in the future, and whatever waits for one of them would wait
for as long as the clock was wrong. So give a new column that something waits for a row in `_rules`,
and give its readers no guard of their own. Times that only record the past stay as they are, and so
do expiry dates that people were told.

These guard themselves, because this job cannot do it for them:

- Beat's schedule (`processes.beat_scheduler`), which starts this job.
- The watchdog's turn and the readers of heartbeats, which must report that beat or the worker is
  down.
- A dispatcher's lease (`dispatch.lease`), since sending must go on without beat, and the times in
  its memory (`dispatch.flow_control`).
- The API's rate limits (`merchants.rate_limits`), whose windows end by Redis's clock.
- The feed's cursors (`history.feed`), which clients hold.
"""

import logging
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.conf import settings
from django.db.models import DateTimeField, Exists, F, Max, OuterRef, Q, QuerySet, Value
from django.db.models.functions import Greatest, Now
from django.utils import timezone

from merchants.models import ApiKey
from webhooks import models, sql
from webhooks.contract import retries
from webhooks.contract.clocks import TOLERANCE
from webhooks.contract.outcomes import Outcome
from webhooks.deliveries import stamps
from webhooks.health import tls_deadlines
from webhooks.inbound import relay
from webhooks.inbound.models import Forward
from webhooks.messaging import notices
from webhooks.models.attempt_count import period_of
from webhooks.models.stored_answer import StoredAnswer
from webhooks.reporting import counters, heartbeats
from webhooks.support import job_leases

# How many attempts one transaction moves. An hour with a wrong clock can leave millions.
STEP = 5000

Rows = QuerySet[Any]

logger = logging.getLogger(__name__)


class Rule(NamedTuple):
    """Which rows have a time that no right clock could have stored, and what to do with them."""

    rows: Rows
    repair: Callable[[Rows], object]


def repair() -> None:
    """When no clock has been wrong, this makes three queries and writes nothing."""
    now = _now()
    rules = _rules(now)
    with sql.indexed_read():
        broken = _broken(rules)
        # Delivery ids sort by the time at which they were made.
        newest = models.Delivery.objects.order_by("-id").values_list("created_at").first()
    # The queue is too large to search at every run. It goes first, so that the other signs of a
    # wrong clock are still there if this run is interrupted.
    if broken or (newest and newest[0] > now + TOLERANCE):
        _repair_deliveries(_now())
    for number in broken:
        # The time is read again, so that what was stored meanwhile does not seem to be ahead.
        rule = _rules(_now())[number]
        logger.warning("A clock ran ahead: repairing %s", rule.rows.model._meta.db_table)
        rule.repair(rule.rows)


def _now() -> datetime:
    """The database's time, unless a running dispatcher or worker has a later one.

    A worker whose clock is behind would move right times back. And a process whose clock is still
    ahead would take the repaired times for long past, and use up a delivery's retries at once.
    """
    others = heartbeats.alive().filter(role__in=[heartbeats.DISPATCHER, heartbeats.WORKER])
    their_time = Now() + (F("own_time") - F("seen_at"))
    latest = Max(their_time, default=Now(), output_field=DateTimeField())
    found = others.exclude(process=heartbeats.this_process()).aggregate(at=Greatest(Now(), latest))
    now: datetime = max(found["at"], timezone.now())
    return now


def _rules(now: datetime) -> list[Rule]:
    future = now + TOLERANCE

    def move_back(rows: Rows, column: str, leeway: timedelta = TOLERANCE) -> Rule:
        ahead = rows.filter(**{f"{column}__gt": now + leeway})
        return Rule(ahead, lambda rows: rows.update(**{column: now}))

    def delete(rows: Rows) -> Rule:
        return Rule(rows.filter(seen_at__gt=future), lambda rows: rows.delete())

    states, outages = models.EndpointState.objects.all(), models.Outage.objects.all()
    reports, unsent = models.EndpointReport.objects, models.Notice.objects.filter(sent_at=None)
    reported = reports.filter(endpoint=OuterRef("pk"), trouble_at=OuterRef("last_dead_at"))
    unfinished = models.BulkJob.objects.filter(finished_at=None)
    return [
        # Failures move before `failing_since` does, or they would seem to span the whole jump.
        Rule(_failures_after(future), lambda _: _move_failures()),
        move_back(states, "failing_since"),
        move_back(states, "paused_since"),
        move_back(states, "resumed_at"),
        move_back(states, "unanswered_since"),
        move_back(states, "last_unanswered_at"),
        move_back(states, "trial_started_at"),
        # A dead letter that has been reported would be reported again under a new time.
        move_back(states.exclude(Exists(reported)), "last_dead_at"),
        Rule(
            states.filter(next_send_at__gt=future.timestamp() + retries.LONGEST_BACKOFF_SECONDS),
            lambda rows: rows.update(next_send_at=0),
        ),
        move_back(models.AttemptCount.objects.filter(period__gte=period_of(now)), "last_at"),
        move_back(outages, "started_at"),
        move_back(outages, "detected_at"),
        move_back(outages, "ended_at"),
        # These four are rightly in the future, but never by twice their longest wait.
        move_back(states, "tls_check_at", 2 * tls_deadlines.PING_GAP),
        move_back(unsent, "due_at", 2 * notices.LONGEST_WAIT),
        move_back(Forward.objects.filter(sent_at=None), "due_at", 2 * relay.CLAIM),
        move_back(unfinished, "leased_until", 2 * job_leases.LEASE),
        move_back(unsent, "created_at"),
        # Nobody knows how long ago that email went, so the next need not wait.
        Rule(reports.filter(emailed_at__gt=future), lambda rows: rows.update(emailed_at=None)),
        move_back(StoredAnswer.objects.all(), "created_at"),
        move_back(models.Incident.objects.all(), "seen_at"),
        move_back(models.Bookmark.objects.all(), "started_at"),
        move_back(ApiKey.objects.all(), "last_used_at"),
        # A process that is still running stores these again within seconds.
        delete(models.Heartbeat.objects.all()),
        delete(models.KeyFault.objects.all()),
        delete(models.UnreadSource.objects.all()),
        # Naming the metrics lets the database use the index.
        Rule(
            models.Tally.objects.filter(metric__in=models.Tally.Metric.values, minute__gt=future),
            lambda rows: counters.merge(rows, to=now),
        ),
    ]


def _broken(rules: list[Rule]) -> list[int]:
    """The positions of the rules that have any rows, from one query."""
    first, *rest = (rule.rows.order_by().values_list(Value(n)) for n, rule in enumerate(rules))
    return sorted(number for (number,) in first.union(*rest))


def _failures_after(time: datetime) -> Rows:
    return models.Attempt.objects.filter(~Q(outcome=Outcome.DELIVERED.value), finished_at__gt=time)


def _move_failures() -> None:
    """Each keeps its duration. The time is read for each step, since new failures keep coming."""
    moved = STEP
    while moved == STEP:
        now = _now()
        ahead = _failures_after(now + TOLERANCE)
        began = Value(now) - (F("finished_at") - F("started_at"))
        step = ahead.filter(id__in=ahead.values("id")[:STEP])
        moved = step.update(started_at=began, finished_at=now)


def _repair_deliveries(now: datetime) -> None:
    """No delivery waits for longer than its schedule says, unless `Retry-After` asked for it."""
    queue = models.Delivery.objects.queued().filter(due_at__isnull=False)
    answered_in_the_past = models.Attempt.objects.filter(
        delivery=OuterRef("id"),
        number=OuterRef("attempt_count"),
        status_code__isnull=False,
        finished_at__lte=now + TOLERANCE,
    )
    with sql.indexed_transaction(durable=True):
        queue.filter(first_attempt_at__gt=now + TOLERANCE).update(first_attempt_at=now)
        for failures, wait in enumerate([0, *settings.WEBHOOKS_RETRY_DELAYS]):
            due_at = now + timedelta(seconds=wait)
            late = queue.filter(failures=failures, due_at__gt=due_at + TOLERANCE)
            late = late.exclude(Exists(answered_in_the_past)) if failures else late
            stamps.make_due(late, at_endpoints=(), due_at=due_at)
