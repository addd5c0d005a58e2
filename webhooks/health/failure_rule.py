"""Which failures count against an endpoint, toward its pause and then its suspension."""

from datetime import datetime, timedelta
from uuid import UUID

from django.conf import settings
from django.db.models import Count, Exists, OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from webhooks.contract.outcomes import ATTEMPT_SECONDS
from webhooks.deliveries import ordering, stops
from webhooks.models import Attempt, Delivery, Endpoint, EndpointState, Stop
from webhooks.models.attempt import FAILED

# The share of the failed events that pause an endpoint, from which operators are warned.
NEARING_SUSPENSION = 0.8


def failed_events(endpoint: Endpoint) -> int:
    """How many distinct events count against it, up to the number that pauses it."""
    return _failed_events(endpoint.state)


def with_enough_failed_events(states: QuerySet[EndpointState]) -> set[UUID]:
    """The endpoints among these against which so many events count that they must be paused."""
    failing = states.filter(failing_since__isnull=False)
    failures = _failures(OuterRef("endpoint"), OuterRef("failing_since"), _window())
    # Grouped, because SQLite miscounts DISTINCT rows in a subquery that has an OFFSET.
    events = failures.values("event_id").annotate(Count("id"))
    most = settings.WEBHOOKS_SUSPEND_AFTER_EVENTS
    enough = set(failing.filter(Exists(events[most - 1 :])).values_list("endpoint", flat=True))
    blocked = ordering.blocked().filter(endpoint=OuterRef("endpoint"))
    ordered = failing.filter(Exists(blocked), endpoint__ordered=True).exclude(endpoint__in=enough)
    return enough | {state.endpoint_id for state in ordered if _failed_events(state) >= most}


def _failed_events(state: EndpointState) -> int:
    """At an ordered endpoint, the events that wait behind a failed one count too."""
    if state.failing_since is None:
        return 0
    most = settings.WEBHOOKS_SUSPEND_AFTER_EVENTS
    failures = _failures(state.endpoint_id, state.failing_since, _window())
    failed = list(failures.values_list("event_id", flat=True).distinct()[:most])
    ahead = Delivery.objects.queued().filter(endpoint=state.endpoint_id, event__in=failed)
    # What waits behind a stopped delivery waits for us, and not for the endpoint.
    ahead = ahead.not_stopped().filter(priority__lte=Delivery.Priority.BLOCKED)
    behind = ordering.blocked().filter(
        endpoint=state.endpoint_id, order_key__in=ahead.values("order_key")
    )
    return len(failed) + behind.exclude(event__in=failed)[: most - len(failed)].count()


def failed_for_long_enough(states: QuerySet[EndpointState]) -> set[UUID]:
    """The endpoints among these whose failures span the time that makes a pause a suspension."""
    span, window = timedelta(seconds=settings.WEBHOOKS_SUSPEND_MIN_SECONDS), _window()
    # An operator may ask for a span that is longer than the window.
    within = window if span < window else window + span
    times = _failures(OuterRef("endpoint"), OuterRef("failing_since"), within).values("finished_at")
    spans = states.values_list(
        "endpoint",
        Subquery(times.order_by("finished_at")[:1]),
        Subquery(times.order_by("-finished_at")[:1]),
    )
    return {
        id
        for id, first, last in spans
        if first and last - first >= span and last - first - _stopped_for(id, first, last) >= span
    }


def _stopped_for(endpoint_id: UUID, first: datetime, last: datetime) -> timedelta:
    """How long stops kept the endpoint from being tried, between these two of its failures."""
    endpoint = Endpoint.objects.only("merchant", "children").get(id=endpoint_id)
    failures = Attempt.objects.filter(FAILED, endpoint=endpoint_id)
    # A request that started within the stop's first second can last this much longer.
    last_answer = timedelta(seconds=ATTEMPT_SECONDS + 1)
    silencing = [
        stop
        for stop in Stop.objects.in_force_after(first).at_endpoint(endpoint)
        if not failures.filter(
            finished_at__range=(stop.created_at + last_answer, stop.lifted_at or last)
        ).exists()
    ]
    return stops.time_in_force(silencing, first, last)


def _failures(
    endpoint: UUID | OuterRef, failing_since: datetime | OuterRef, within: timedelta
) -> QuerySet[Attempt]:
    recent = Q(finished_at__gte=timezone.now() - within)
    return Attempt.objects.filter(FAILED, recent, endpoint=endpoint, finished_at__gte=failing_since)


def _window() -> timedelta:
    return timedelta(seconds=settings.WEBHOOKS_SUSPEND_WINDOW_SECONDS)
