"""Sending events again: one on request, or all that an endpoint missed."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import Count, Exists, Min, OuterRef, Q, QuerySet
from django.utils import timezone

from merchants import audit
from webhooks import endpoints
from webhooks.catalogue import Catalogue
from webhooks.contract.refusals import Conflict, Invalid
from webhooks.deliveries import queueing
from webhooks.history import event_locks
from webhooks.models import Delivery, Endpoint, Event, finding
from webhooks.models.days import days_of
from webhooks.reporting.capped_counts import MOST_COUNTED, CappedCount
from webhooks.subscriptions import stored_events

STEP = 2000
# A caller's "30 days ago" is a little earlier than ours by the time it arrives.
CLOCK_ALLOWANCE = timedelta(minutes=1)

Status = Delivery.Status
_NOT_MISSED = (Status.DELIVERED, Status.PENDING, Status.HELD)


@dataclass(frozen=True)
class Missed:
    """The events whose deliveries to an endpoint all died, and the earliest one's time."""

    count: int
    since: datetime | None


def window_start() -> datetime:
    return timezone.now() - timedelta(days=settings.WEBHOOKS_RETENTION_DAYS)


def check_replayable(event: Event) -> None:
    if event.erased:
        raise Conflict("This event's payload has been erased.")
    if event.withdrawn_at:
        raise Conflict("The platform has withdrawn this event, so it cannot be sent again.")
    if event.accepted_at < window_start():
        raise Invalid(f"This event is older than {settings.WEBHOOKS_RETENTION_DAYS} days.")


def check_range(
    merchant_id: str, since: datetime, until: datetime | None = None, type: str | None = None
) -> None:
    if since < window_start() - CLOCK_ALLOWANCE:
        days = settings.WEBHOOKS_RETENTION_DAYS
        raise Invalid(f"is more than {days} days ago, which is as far as replay goes.", "since")
    if since >= (until or timezone.now() + CLOCK_ALLOWANCE):
        raise Invalid(f"must be before {'the end of the range' if until else 'now'}.", "since")
    if type is not None:
        Catalogue(merchant_id).schema(type)


@transaction.atomic
def redeliver(actor: audit.Actor, event: Event, endpoint: Endpoint | None = None) -> list[UUID]:
    """Send it again whatever happened before: to `endpoint`, or to all that it matches.

    Naming an endpoint overrides its types and filters.
    """
    event_locks.keep_from_erasure([event])
    event = finding.by_id(Event.objects.defer("body"), event.id, "event")
    check_replayable(event)
    candidates = Endpoint.objects.existing().filter(merchant_id=event.merchant_id)
    if endpoint is None:
        targets = [candidate for candidate in candidates if candidate.takes(event)]
    elif endpoint.for_tests != event.test:
        reason = f"is a {endpoint.mode} endpoint, and gets only {endpoint.mode} events."
        raise Conflict(reason, "endpoint_id")
    else:
        targets = [endpoints.find(event.merchant_id, endpoint.id, "endpoint_id")]
    addressed = []
    for target in targets:
        [verdict] = stored_events.judge(target, [event])
        if verdict.version and (verdict.passes or endpoint):
            addressed.append(
                queueing.Addressed(event.id, event.day, verdict.version, target.id, target.status)
            )
        elif endpoint:
            reason = f"is on an older version of {event.type} than any that this event has."
            raise Conflict(reason, "endpoint_id")
    ids = queueing.enqueue(addressed, Delivery.Trigger.REDELIVERY)
    event.misses.filter(endpoint__in=[each.endpoint_id for each in addressed]).delete()
    audit.record(actor, "event.redelivered", event.id, event.merchant_id, deliveries=ids)
    return ids


def recover(
    actor: audit.Actor,
    endpoint: Endpoint,
    since: datetime,
    until: datetime | None = None,
    type: str | None = None,
) -> int:
    """Queue each event in the range that the endpoint wants and has not got, oldest first.

    It commits in steps, so memory is bounded, and one that was cut short can simply be repeated.
    """
    check_range(endpoint.merchant_id, since, until, type)
    events = events_in(endpoint.merchant_id, since, until or timezone.now(), type)
    made = sum(queue_missing(endpoint, step) for step in steps(events))
    endpoints.log(actor, "recovered", endpoint, since=since, until=until, deliveries=made)
    return made


def events_in(
    merchant_id: str, since: datetime, until: datetime, type: str | None
) -> QuerySet[Event]:
    events = Event.objects.filter(
        merchant_id=merchant_id, accepted_at__gte=since, accepted_at__lt=until
    )
    return events if type is None else events.filter(type=type)


def next_step(events: QuerySet[Event], after: tuple[datetime, UUID] | None) -> list[Event]:
    """The oldest of these events, after the one with that time and id."""
    if after:
        time, id = after
        events = events.filter(Q(accepted_at__gt=time) | Q(id__gt=id), accepted_at__gte=time)
    brief = events.only("type", "version", "accepted_at", "day", "test")
    return list(brief.order_by("accepted_at", "id")[:STEP])


def steps(events: QuerySet[Event]) -> Iterator[list[Event]]:
    after = None
    while step := next_step(events, after):
        yield step
        after = step[-1].accepted_at, step[-1].id


def count_recoverable(
    endpoint: Endpoint, since: datetime, until: datetime, type: str | None
) -> CappedCount:
    """How many events `recover` would send. It looks at the range's first 10,000."""
    check_range(endpoint.merchant_id, since, until, type)
    events = events_in(endpoint.merchant_id, since, until, type)
    count = examined = 0
    for step in steps(events):
        if examined >= MOST_COUNTED:
            return CappedCount(count, capped=True)
        count += len(wanted(endpoint, _missing(endpoint, step)))
        examined += len(step)
    return CappedCount(count)


def count_withdrawn(endpoint: Endpoint, events: QuerySet[Event]) -> int:
    """How many of these events the endpoint subscribes to and lacks, and can no longer have."""
    withdrawn = steps(events.exclude(withdrawn_at=None))
    return sum(endpoint.takes(event) for step in withdrawn for event in _missing(endpoint, step))


@transaction.atomic
def queue_missing(endpoint: Endpoint, events: list[Event]) -> int:
    # The lock makes a second recovery wait, and then see what this one has queued.
    endpoints.lock(endpoint)
    return queue_wanted(endpoint, _missing(endpoint, events))


def _missing(endpoint: Endpoint, events: list[Event]) -> list[Event]:
    """Those of which it has no delivered, pending or held delivery."""
    earlier = endpoint.deliveries.of(events).filter(status__in=_NOT_MISSED)
    covered = set(earlier.values_list("event", flat=True))
    return [event for event in events if event.id not in covered]


def wanted(endpoint: Endpoint, events: list[Event]) -> list[queueing.Addressed]:
    """Those that its types and filters let through, and that have not been withdrawn."""
    # They are read again, since the caller may have waited for a withdrawal's lock.
    now = Event.objects.filter(id__in=[event.id for event in events], day__in=days_of(events))
    standing = set(now.filter(withdrawn_at=None).values_list("id", flat=True))
    subscribed = [event for event in events if event.id in standing and endpoint.takes(event)]
    return [
        queueing.Addressed(event.id, event.day, version, endpoint.id, endpoint.status)
        for event, version, excluded_by in stored_events.judge(endpoint, subscribed)
        if version and not excluded_by
    ]


def queue_wanted(endpoint: Endpoint, events: list[Event]) -> int:
    """The caller has locked the endpoint."""
    event_locks.keep_from_erasure(events)
    addressed = wanted(endpoint, events)
    endpoint.misses.filter(event__in=[each.event_id for each in addressed]).delete()
    return len(queueing.enqueue(addressed, Delivery.Trigger.RECOVERY, Delivery.Priority.BACKLOG))


def missed(endpoint: Endpoint) -> Missed:
    """Its unreplayed dead letters that a recovery would send."""
    covered = endpoint.deliveries.filter(
        event=OuterRef("event"), day=OuterRef("day"), status__in=_NOT_MISSED
    )
    dead = (
        Delivery.objects.unreplayed()
        .filter(
            ~Exists(covered),
            endpoint=endpoint,
            event__type__in=[
                name for name in Catalogue(endpoint.merchant_id).names if endpoint.wants(name)
            ],
            event__accepted_at__gte=window_start(),
            event__test=endpoint.for_tests,
        )
        .exclude(event__size=0)
    )
    if endpoint.filters:
        # Recovery would pass these over. Beyond one step's worth, the count may be too high.
        events = Event.objects.filter(id__in=dead.values("event")[:STEP]).defer("body")
        verdicts = stored_events.judge(endpoint, list(events))
        dead = dead.exclude(event__in=[v.event.id for v in verdicts if not v.passes])
    return Missed(
        **dead.aggregate(count=Count("event", distinct=True), since=Min("event__accepted_at"))
    )
