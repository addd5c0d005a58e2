"""Giving back attempts that were counted against endpoints before we knew the fault was ours.

They stay in their deliveries' logs, marked as refunded, and count toward nothing.
"""

from collections import Counter, defaultdict
from uuid import UUID

from django.db.models import Exists, F, OuterRef, Q, Subquery
from django.db.models.functions import Greatest
from django.utils import timezone

from webhooks import sql
from webhooks.deliveries import stamps
from webhooks.health import outages, pauses
from webhooks.history import event_locks
from webhooks.models import Attempt, Delivery, EndpointState, Event, Outage
from webhooks.models.attempt import FAILED
from webhooks.reporting import attempt_counts

# How many attempts one transaction gives back. It keeps their endpoints' states locked, so it must
# be short.
STEP = 1000


def give_back() -> None:
    """Refund the unanswered attempts of the latest outage, and undo what they led to."""
    outage = outages.latest()
    if outage is None or outage.refunded:
        return
    steps = 0
    while _step(outage):
        steps += 1
    if steps:
        pauses.end_those_no_longer_due()
    if outage.ended_at:
        Outage.objects.filter(id=outage.id).update(refunded=True)


def _step(outage: Outage) -> bool:
    since = outage.started_at
    states = EndpointState.objects.filter(last_unanswered_at__gte=since)
    during = since, outage.ended_at or timezone.now()
    unanswered = Attempt.objects.filter(FAILED, status_code=None, finished_at__range=during)
    with sql.indexed_transaction(durable=True):
        found = unanswered.filter(endpoint__in=states.values("endpoint"))
        endpoint_ids = set(found.values_list("endpoint", flat=True)[:STEP])
        if not endpoint_ids:
            return False
        # Recording locks states first too, and in the same order.
        states = states.filter(endpoint__in=endpoint_ids)
        list(states.order_by("endpoint").select_for_update(no_key=True).values_list("endpoint"))
        attempts = list(unanswered.filter(endpoint__in=endpoint_ids)[:STEP])
        Attempt.objects.filter(id__in=[attempt.id for attempt in attempts]).update(refunded=True)
        attempt_counts.remove(attempts)
        _restore_deliveries(attempts)
        remaining = Attempt.objects.filter(
            FAILED, endpoint=OuterRef("endpoint"), finished_at__gte=OuterRef("failing_since")
        )
        first = Subquery(remaining.order_by("finished_at").values("finished_at")[:1])
        states.filter(failing_since__gte=since).update(failing_since=first)
    return True


def _restore_deliveries(attempts: list[Attempt]) -> None:
    deliveries = Delivery.objects.filter(id__in={attempt.delivery_id for attempt in attempts})
    events = Event.objects.filter(id__in=list(deliveries.values_list("event", flat=True)))
    # A dead letter must not come back if its event has been withdrawn, or is just being.
    event_locks.keep_from_erasure(list(events.only("day")))
    withdrawn = list(events.exclude(withdrawn_at=None).values_list("id", flat=True))

    used_up = Counter(attempt.delivery_id for attempt in attempts if not attempt.probe)
    alike: dict[int, list[UUID]] = defaultdict(list)
    for id, count in used_up.items():
        alike[count].append(id)
    for count, ids in alike.items():
        Delivery.objects.filter(id__in=ids).update(failures=Greatest(F("failures") - count, 0))
    deliveries.filter(failures=0).update(first_attempt_at=None)

    # A delivery whose wait, or whose end, came from one of these attempts is due again.
    numbers = {(attempt.delivery_id, attempt.number) for attempt in attempts}
    latest = numbers & set(deliveries.values_list("id", "attempt_count"))
    again = Delivery.objects.filter(
        id__in=[id for id, _ in latest], status__in=[Delivery.Status.PENDING, Delivery.Status.DEAD]
    ).exclude(event__in=withdrawn)
    # At an ordered endpoint, a dead letter must not come back behind the event that followed it.
    followed = Delivery.objects.filter(
        endpoint=OuterRef("endpoint"),
        created_at__gt=OuterRef("created_at"),
        order_key=OuterRef("order_key"),
    )
    stamps.make_due(
        again.exclude(Q(status=Delivery.Status.DEAD, order_key__isnull=False), Exists(followed)),
        {attempt.endpoint_id for attempt in attempts},
        status=Delivery.Status.PENDING,
        priority=Delivery.Priority.BACKLOG,
        due_at=timezone.now(),
        settled_at=None,
        reason=None,
    )
