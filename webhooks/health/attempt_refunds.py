"""Giving back attempts that were counted against endpoints before we knew the fault was ours."""

from collections import Counter, defaultdict
from collections.abc import Collection
from datetime import datetime
from uuid import UUID

from django.db.models import Exists, F, OuterRef, Q, Subquery
from django.db.models.functions import Greatest
from django.utils import timezone

from webhooks import sql
from webhooks.health import pauses
from webhooks.models import Attempt, Delivery, EndpointState
from webhooks.models.attempt import FAILED
from webhooks.reporting import attempt_counts

# How many attempts one transaction gives back. It keeps their endpoints' states locked, so it must
# be short.
STEP = 1000


def give_back_unanswered(since: datetime) -> None:
    """Delete the unanswered attempts from this time on, and undo what they led to."""
    steps = 0
    while _step(since):
        steps += 1
    if steps:
        pauses.end_those_no_longer_due()


def _step(since: datetime) -> bool:
    states = EndpointState.objects.filter(last_unanswered_at__gte=since)
    unanswered = Attempt.objects.filter(FAILED, status_code=None, finished_at__gte=since)
    with sql.indexed_transaction(durable=True):
        found = unanswered.filter(endpoint__in=states.values("endpoint"))
        endpoint_ids = set(found.values_list("endpoint", flat=True)[:STEP])
        if not endpoint_ids:
            return False
        # Recording locks states first too, and in the same order.
        states = states.filter(endpoint__in=endpoint_ids)
        list(states.order_by("endpoint").select_for_update(no_key=True).values_list("endpoint"))
        attempts = list(unanswered.filter(endpoint__in=endpoint_ids)[:STEP])
        Attempt.objects.filter(id__in=[attempt.id for attempt in attempts]).delete()
        attempt_counts.remove(attempts)
        _restore_deliveries(attempts)
        remaining = Attempt.objects.filter(
            FAILED, endpoint=OuterRef("endpoint"), finished_at__gte=OuterRef("failing_since")
        )
        first = Subquery(remaining.order_by("finished_at").values("finished_at")[:1])
        states.filter(failing_since__gte=since).update(failing_since=first)
    return True


def _restore_deliveries(attempts: list[Attempt]) -> None:
    recorded = Counter(attempt.delivery_id for attempt in attempts)
    used_up = Counter(attempt.delivery_id for attempt in attempts if not attempt.probe)
    numbers = {(attempt.delivery_id, attempt.number) for attempt in attempts}
    deliveries = Delivery.objects.filter(id__in=recorded)
    latest = numbers & set(deliveries.values_list("id", "attempt_count"))

    alike: dict[tuple[int, int], list[UUID]] = defaultdict(list)
    for id in recorded:
        alike[recorded[id], used_up[id]].append(id)
    for (count, failures), ids in alike.items():
        Delivery.objects.filter(id__in=ids).update(
            attempt_count=F("attempt_count") - count,
            failures=Greatest(F("failures") - failures, 0),
        )
    deliveries.filter(failures=0).update(first_attempt_at=None)
    _close_gaps(recorded)

    # A delivery whose wait, or whose end, came from one of these attempts is due again.
    again = Delivery.objects.filter(
        id__in=[id for id, _ in latest], status__in=[Delivery.Status.PENDING, Delivery.Status.DEAD]
    )
    # At an ordered endpoint, a dead letter must not come back behind the event that followed it.
    followed = Delivery.objects.filter(
        endpoint=OuterRef("endpoint"),
        created_at__gt=OuterRef("created_at"),
        order_key=OuterRef("order_key"),
    )
    again.exclude(Q(status=Delivery.Status.DEAD, order_key__isnull=False), Exists(followed)).update(
        status=Delivery.Status.PENDING,
        priority=Delivery.Priority.BACKLOG,
        due_at=timezone.now(),
        settled_at=None,
        reason=None,
    )


def _close_gaps(delivery_ids: Collection[UUID]) -> None:
    """Number each delivery's attempts from 1 again, where a later one has been left."""
    left = Attempt.objects.filter(delivery__in=delivery_ids).order_by("delivery_id", "number")
    counts: Counter[UUID] = Counter()
    for id, delivery_id, number in list(left.values_list("id", "delivery_id", "number")):
        counts[delivery_id] += 1
        if number != counts[delivery_id]:
            Attempt.objects.filter(id=id).update(number=counts[delivery_id])
