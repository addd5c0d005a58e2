"""Which failures count against an endpoint, toward its pause and then its suspension."""

from datetime import datetime, timedelta
from uuid import UUID

from django.conf import settings
from django.db.models import Count, Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from webhooks.contract.clocks import TOLERANCE
from webhooks.models import Attempt, Endpoint
from webhooks.models.attempt import FAILED

# The share of the failed events that pause an endpoint, from which operators are warned.
NEARING_SUSPENSION = 0.8


def failed_events(endpoint: Endpoint) -> int:
    """How many distinct events count against it, up to the number that pauses it."""
    if endpoint.state.failing_since is None:
        return 0
    failures = _failures(endpoint.id, endpoint.state.failing_since, _window())
    events = failures.values("delivery__event_id").distinct()
    return events[: settings.WEBHOOKS_SUSPEND_AFTER_EVENTS].count()


def enough_failed_events() -> Q:
    """A condition on `EndpointState`: so many distinct events count that it must be paused."""
    failures = _failures(OuterRef("endpoint"), OuterRef("failing_since"), _window())
    # Grouped, because SQLite miscounts DISTINCT rows in a subquery that has an OFFSET.
    events = failures.values("delivery__event_id").annotate(Count("id"))
    last = settings.WEBHOOKS_SUSPEND_AFTER_EVENTS - 1
    # Counting attempts needs no join, and rules out most endpoints before events are counted.
    return Q(Exists(failures[last:]), Exists(events[last:]), failing_since__isnull=False)


def failed_for_long_enough(endpoint: Endpoint) -> bool:
    """Whether its failures span the time after which a pause becomes a suspension."""
    if endpoint.state.failing_since is None:
        return False
    span, window = timedelta(seconds=settings.WEBHOOKS_SUSPEND_MIN_SECONDS), _window()
    # An operator may ask for a span that is longer than the window.
    failures = _failures(
        endpoint.id, endpoint.state.failing_since, window if span < window else window + span
    )
    first = failures.order_by("finished_at").values_list("finished_at", flat=True).first()
    return first is not None and failures.filter(finished_at__gte=first + span).exists()


def _failures(
    endpoint: UUID | OuterRef, failing_since: datetime | OuterRef, within: timedelta
) -> QuerySet[Attempt]:
    now = timezone.now()
    # Failures in the future were recorded while the clock was ahead.
    recent = Q(finished_at__range=(now - within, now + TOLERANCE))
    return Attempt.objects.filter(FAILED, recent, endpoint=endpoint, finished_at__gte=failing_since)


def _window() -> timedelta:
    return timedelta(seconds=settings.WEBHOOKS_SUSPEND_WINDOW_SECONDS)
