"""Putting right the times that were stored while a clock ran ahead.

Once the clock is corrected they lie in the future, and whatever waits for one of them would wait
for as long as the clock was wrong.
"""

from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Exists, OuterRef
from django.utils import timezone

from webhooks import sql
from webhooks.contract import retries
from webhooks.contract.clocks import TOLERANCE
from webhooks.deliveries import stamps
from webhooks.models import Attempt, Delivery, EndpointState, Outage, Tally


def repair() -> None:
    """Costs a few small statements when no clock has been wrong."""
    now = timezone.now()
    with sql.indexed_transaction(durable=True):
        _repair_endpoints(now)
        if _work_is_dated_in_the_future(now):
            _repair_deliveries(now)


def _repair_endpoints(now: datetime) -> None:
    future, states = now + TOLERANCE, EndpointState.objects
    latest_send = future.timestamp() + retries.LONGEST_BACKOFF_SECONDS
    states.filter(next_send_at__gt=latest_send).update(next_send_at=0)
    for name in ("failing_since", "paused_since", "resumed_at", "unanswered_since"):
        states.filter(**{f"{name}__gt": future}).update(**{name: now})
    states.filter(last_unanswered_at__gt=future).update(last_unanswered_at=now)
    Outage.objects.filter(detected_at__gt=future).update(started_at=now, detected_at=now)
    Outage.objects.filter(ended_at__gt=future).update(ended_at=now)


def _work_is_dated_in_the_future(now: datetime) -> bool:
    # Delivery ids sort by the time at which they were made.
    newest = Delivery.objects.order_by("-id").values_list("created_at", flat=True).first()
    attempts = Tally.objects.filter(metric=Tally.Metric.ATTEMPTS, minute__gt=now + TOLERANCE)
    return (newest is not None and newest > now + TOLERANCE) or attempts.exists()


def _repair_deliveries(now: datetime) -> None:
    """No delivery waits for longer than its schedule says, unless `Retry-After` asked for it."""
    queue = Delivery.objects.queued().filter(due_at__isnull=False)
    answered_in_the_past = Attempt.objects.filter(
        delivery=OuterRef("id"),
        number=OuterRef("attempt_count"),
        status_code__isnull=False,
        finished_at__lte=now + TOLERANCE,
    )
    for failures, wait in enumerate([0, *settings.WEBHOOKS_RETRY_DELAYS]):
        due_at = now + timedelta(seconds=wait)
        late = queue.filter(failures=failures, due_at__gt=due_at + TOLERANCE)
        late = late.exclude(Exists(answered_in_the_past)) if failures else late
        stamps.make_due(late, at_endpoints=(), due_at=due_at)
