"""How the service is doing right now, for the admin's front page, the metrics and the alerts.

None of these counts further than a fixed ceiling, or than there are endpoints.
"""

from collections import Counter
from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from webhooks import sql
from webhooks.deliveries import heads, stops
from webhooks.health import suspension
from webhooks.health.failure_rule import NEARING_SUSPENSION, failed_events
from webhooks.models import (
    Attempt,
    Delivery,
    Endpoint,
    EndpointState,
    Outage,
    RejectedPublish,
    Stop,
)
from webhooks.models.attempt import FAILED
from webhooks.reporting.capped_counts import CappedCount
from webhooks.reporting.heartbeats import (
    KAFKA,
    OUTBOX,
    PULSE_SECONDS,
    ROLES,
    alive,
    not_in_the_future,
)

CEILING = 100_000
NEARING_SUSPENSION_EXAMINED = 100

Status = Delivery.Status


@dataclass(frozen=True)
class Role:
    name: str
    processes: int
    # Since the newest heartbeat, or None if there has never been one.
    silent_for: timedelta | None

    @property
    def alive(self) -> bool:
        return self.processes > 0

    @property
    def stalled(self) -> bool:
        """Not as soon as its last process stops, since that may be a restart."""
        stall = timedelta(seconds=settings.WEBHOOKS_STALL_SECONDS)
        return self.silent_for is None or self.silent_for > stall


def pending(ceiling: int = CEILING) -> CappedCount:
    """Deliveries that are due, in flight, or waiting for a retry."""
    queue = Delivery.objects.queued().filter(due_at__isnull=False)
    return _count(queue, ceiling, "endpoint", "priority", "due_at")


def held(ceiling: int = CEILING) -> CappedCount:
    return _count(Delivery.objects.filter(status=Status.HELD), ceiling, "id")


def dead_letters(ceiling: int = CEILING) -> CappedCount:
    """All that are stored, replayed or not."""
    return _count(Delivery.objects.filter(status=Status.DEAD), ceiling, "id")


def unreplayed_dead_letters() -> int:
    """Those whose event has not been sent to their endpoint again.

    It has no ceiling, since an alert's threshold above that would never be reached.
    """
    with sql.indexed_read():
        return Delivery.objects.unreplayed().count()


def oldest_due_age() -> timedelta:
    """For how long the most overdue delivery has been due. Zero when dispatchers keep up.

    It leaves out paused endpoints, and what waits behind an earlier event, since those wait for
    their merchants and not for us. What waits for a stop is due only from when that is lifted.
    """
    now, paused = timezone.now(), set(EndpointState.objects.paused().values_list("pk", flat=True))
    due = [
        head
        for head in heads.read()
        if head.priority != Delivery.Priority.BLOCKED and UUID(head.endpoint_id) not in paused
    ]
    set_aside = {head.priority for head in due if head.priority in stops.PRIORITIES}
    waited_for = Stop.objects.filter(priority__in=set_aside).order_by("created_at")
    opened = {stop.priority: stop.lifted_at or now for stop in waited_for}
    return now - min([now, *(max(h.due_at, opened.get(h.priority, h.due_at)) for h in due)])


def stopped(ceiling: int = CEILING) -> int:
    """Pending deliveries that wait for a stop."""
    return sum(count.value for count in stops.waiting(Stop.objects.in_force(), ceiling).values())


def oldest_stop_age() -> timedelta:
    now = timezone.now()
    return now - min([now, *Stop.objects.in_force().values_list("created_at", flat=True)])


def endpoints_by_status() -> dict[str, int]:
    counts = Endpoint.objects.existing().values_list("status").annotate(count=Count("*"))
    statuses = [status for status in Endpoint.Status.values if status != Endpoint.Status.DELETED]
    return dict.fromkeys(statuses, 0) | dict(counts)


def suspended_endpoints() -> int:
    return Endpoint.objects.filter(status=Endpoint.Status.SUSPENDED_UNHEALTHY).count()


def paused_endpoints() -> int:
    return EndpointState.objects.paused().count()


def recent_outages(ended_within: timedelta) -> QuerySet[Outage]:
    """Our own outages: the one that is going on, if any, and those that have just ended."""
    return Outage.objects.exclude(ended_at__lt=timezone.now() - ended_within)


def nearing_suspension() -> dict[Endpoint, int]:
    """Active endpoints that are most of the way to a suspension, with their failed events."""
    least = max(1, round(settings.WEBHOOKS_SUSPEND_AFTER_EVENTS * NEARING_SUSPENSION))
    window = timezone.now() - timedelta(seconds=settings.WEBHOOKS_SUSPEND_WINDOW_SECONDS)
    # Too few failed attempts rule an endpoint out, which saves a query for each of those.
    failures = Attempt.objects.filter(FAILED, endpoint=OuterRef("id"), finished_at__gte=window)
    candidates = suspension.failing().filter(
        Exists(failures[least - 1 :]) | Q(ordered=True), status=Endpoint.Status.ACTIVE
    )
    longest_failing = candidates.order_by("state__failing_since")[:NEARING_SUSPENSION_EXAMINED]
    counts = {endpoint: failed_events(endpoint) for endpoint in longest_failing}
    return {endpoint: count for endpoint, count in counts.items() if count >= least}


def rejected_publishes(within: timedelta | None = None) -> CappedCount:
    """Those that have been neither replayed nor dismissed."""
    waiting = RejectedPublish.objects.waiting()
    if within is not None:
        waiting = waiting.filter(created_at__gte=timezone.now() - within)
    return _count(waiting, CEILING, "created_at")


def heartbeats() -> dict[str, Role]:
    """Every kind of process that writes a heartbeat and is expected, by the name of its role."""
    silences: dict[str, list[timedelta]] = {role: [] for role in _roles()}
    rows = not_in_the_future().filter(role__in=silences).annotate(silence=Now() - F("seen_at"))
    for role, silence in rows.values_list("role", "silence"):
        silences[role].append(max(silence, timedelta()))
    running = Counter(alive().values_list("role", flat=True))
    return {
        role: Role(role, running[role], min(each, default=None)) for role, each in silences.items()
    }


def kafka_lag() -> int:
    """An older report is left out, since its partitions have moved and would be counted twice."""
    reports = alive().filter(role=KAFKA, seen_at__gte=Now() - timedelta(seconds=3 * PULSE_SECONDS))
    return sum(reports.values_list("lag", flat=True))


def _roles() -> tuple[str, ...]:
    """An optional role is expected where it is configured, and for a day after it was last seen."""
    optional = {KAFKA: settings.KAFKA_TOPICS, OUTBOX: settings.WEBHOOKS_OUTBOXES}
    recent = not_in_the_future().filter(seen_at__gte=Now() - timedelta(days=1))
    seen = set(recent.values_list("role", flat=True))
    return (*ROLES, *(role for role, configured in optional.items() if configured or role in seen))


def _count(rows: QuerySet[Any], ceiling: int, *index_order: str) -> CappedCount:
    with sql.indexed_read():
        return CappedCount.of(rows.order_by(*index_order).values(*index_order), ceiling)
