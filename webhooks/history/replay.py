"""Sending events again: one on request, or all that an endpoint missed."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import (
    Count,
    Exists,
    F,
    FilteredRelation,
    Min,
    OuterRef,
    Q,
    QuerySet,
    Subquery,
)
from django.utils import timezone

from merchants import audit
from merchants.models import PLATFORM
from webhooks import endpoints, sql
from webhooks.catalogue import Catalogue
from webhooks.contract.refusals import Conflict, Invalid
from webhooks.deliveries import queueing
from webhooks.history import event_locks, replay_marks
from webhooks.models import Delivery, Endpoint, Event, finding
from webhooks.models.days import days_of
from webhooks.models.delivery import DeliveryQuerySet
from webhooks.reporting.capped_counts import MOST_COUNTED, CappedCount
from webhooks.subscriptions import parents, stored_events

STEP = 2000
# How many events of a range are searched for missed ones when they are only being counted.
MOST_SEARCHED = 100_000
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


def check_recovery(
    endpoint: Endpoint, since: datetime, until: datetime | None, type: str | None
) -> None:
    check_range(since, until)
    if type is not None:
        Catalogue.of(endpoint).schema(type)


def check_range(since: datetime, until: datetime | None = None) -> None:
    if since < window_start() - CLOCK_ALLOWANCE:
        days = settings.WEBHOOKS_RETENTION_DAYS
        raise Invalid(f"is more than {days} days ago, which is as far as replay goes.", "since")
    if since >= (until or timezone.now() + CLOCK_ALLOWANCE):
        raise Invalid(f"must be before {'the end of the range' if until else 'now'}.", "since")


@transaction.atomic
def redeliver(
    actor: audit.Actor, event: Event, endpoint: Endpoint | None = None, *, owner: str | None = None
) -> list[UUID]:
    """Send it again whatever happened before."""
    event_locks.keep_from_erasure([event])
    event = finding.by_id(Event.objects.defer("body"), event.id, "event")
    addressed = redelivery(event, endpoint, owner)
    ids = queueing.enqueue(addressed, Delivery.Trigger.REDELIVERY)
    replay_marks.mark(addressed)
    event.misses.filter(endpoint__in=[each.endpoint_id for each in addressed]).delete()
    audit.record(
        actor, "event.redelivered", event.id, _owner(event, endpoint, owner), deliveries=ids
    )
    return ids


def _owner(event: Event, endpoint: Endpoint | None, named: str | None) -> str:
    """A redelivery goes to one merchant's endpoints, so a child's never reaches a parent."""
    wanted = endpoint.merchant_id if endpoint else named
    return wanted if wanted and wanted in (event.parent_id, PLATFORM) else event.merchant_id


def redelivery(
    event: Event, endpoint: Endpoint | None = None, owner: str | None = None
) -> list[queueing.Addressed]:
    """Where it would go: to `endpoint`, or to all of the `owner`'s that it matches.

    Naming an endpoint overrides its types and filters. The event's merchant is the default owner.
    """
    check_replayable(event)
    owner = _owner(event, endpoint, owner)
    endpoint = endpoint and endpoints.find(owner, endpoint.id, "endpoint_id")
    if parents.has_left(event, owner):
        raise Conflict("This event's merchant is no longer a child, so it cannot be sent again.")
    if endpoint is None:
        candidates = Endpoint.objects.existing().filter(merchant_id=owner)
        targets = [
            each for each in candidates if each.takes(event) and parents.among([event], each)
        ]
    elif not parents.among([event], endpoint):
        reason = "Only an endpoint that gets its merchant's children's events can have this one."
        raise Conflict(reason, "endpoint_id")
    elif endpoint.for_tests != event.test:
        reason = f"It is a {endpoint.mode} endpoint, and gets only {endpoint.mode} events."
        raise Conflict(reason, "endpoint_id")
    else:
        targets = [endpoint]
    addressed = []
    for target in targets:
        [verdict] = stored_events.judge(target, [event])
        if verdict.version and (verdict.passes or endpoint):
            addressed.append(
                queueing.Addressed(event.id, event.day, verdict.version, target.id, target.status)
            )
        elif endpoint:
            reason = f"The endpoint is on an older version of {event.type} than this event has."
            raise Conflict(reason, "endpoint_id")
    return addressed


def recover(
    actor: audit.Actor,
    endpoint: Endpoint,
    since: datetime,
    until: datetime | None = None,
    type: str | None = None,
    counted_at: datetime | None = None,
) -> int:
    """Queue each event in the range that the endpoint wants and has not got, oldest first.

    It commits in steps, so memory is bounded, and one that was cut short can simply be repeated.
    """
    check_recovery(endpoint, since, until, type)
    events = events_in(endpoint, since, until or timezone.now(), type)
    made = sum(queue_missing(endpoint, step, counted_at) for step in steps(events))
    endpoints.log(actor, "recovered", endpoint, since=since, until=until, deliveries=made)
    return made


def events_in(
    endpoint: Endpoint, since: datetime, until: datetime, type: str | None
) -> QuerySet[Event]:
    events = parents.events_for(endpoint).filter(accepted_at__gte=since, accepted_at__lt=until)
    return events if type is None else events.filter(type=type)


def next_step(events: QuerySet[Event], after: tuple[datetime, UUID] | None) -> list[Event]:
    """The oldest of these events, after the one with that time and id."""
    if after:
        time, id = after
        events = events.filter(Q(accepted_at__gt=time) | Q(id__gt=id), accepted_at__gte=time)
    # No index is in the order of both time and id, so PostgreSQL may sort all the rest of the
    # range. Finding this step's last time first leaves it only the step to sort.
    times = events.order_by("accepted_at").values_list("accepted_at", flat=True)
    if last := times[STEP - 1 :].first():
        events = events.filter(accepted_at__lte=last)
    brief = events.only("merchant", "type", "version", "accepted_at", "day", "test")
    return list(brief.order_by("accepted_at", "id")[:STEP])


def steps(events: QuerySet[Event]) -> Iterator[list[Event]]:
    after = None
    while step := next_step(events, after):
        yield step
        after = step[-1].accepted_at, step[-1].id


def count_recoverable(
    endpoint: Endpoint, since: datetime, until: datetime, type: str | None, counted_at: datetime
) -> CappedCount:
    """How many events `recover` would send. It judges the first 10,000 that the endpoint lacks."""
    check_recovery(endpoint, since, until, type)
    events = events_in(endpoint, since, until, type)
    end = (
        events.order_by("accepted_at").values_list("accepted_at", flat=True)[MOST_SEARCHED:].first()
    )
    had = _covering(endpoint, counted_at).filter(event=OuterRef("id"), day=OuterRef("day"))
    lacking = events.filter(
        ~Exists(had), type__in=_types_of(endpoint), accepted_at__lt=end or until
    )
    first = lacking.filter(withdrawn_at=None, test=endpoint.for_tests).order_by("accepted_at")
    own = endpoint.deliveries.filter(event=OuterRef("id"), day=OuterRef("day"))
    described = first.annotate(is_erased=Q(size=0), sent_as=Subquery(own.values("version")[:1]))
    columns = ("id", "type", "version", "is_erased", "sent_as")
    with sql.indexed_read():
        rows = list(described.values_list(*columns)[: MOST_COUNTED + 1])
    # Without filters nothing else decides, so one event can be judged for all that are like it.
    alike = defaultdict(list)
    for id, *traits in rows[:MOST_COUNTED]:
        alike[id if endpoint.filters else tuple(traits)].append(id)
    stands_for = {ids[0]: len(ids) for ids in alike.values()}
    judged = (wanted(endpoint, step) for step in steps(events.filter(id__in=stands_for)))
    count = sum(stands_for[each.event_id] for passing in judged for each in passing)
    return CappedCount(count, capped=end is not None or len(rows) > MOST_COUNTED)


def count_withdrawn(endpoint: Endpoint, events: QuerySet[Event]) -> int:
    """How many of these events the endpoint subscribes to and lacks, and can no longer have."""
    withdrawn = steps(events.exclude(withdrawn_at=None))
    return sum(endpoint.takes(event) for step in withdrawn for event in _missing(endpoint, step))


@transaction.atomic
def queue_missing(
    endpoint: Endpoint, events: list[Event], counted_at: datetime | None = None
) -> int:
    # The lock makes a second recovery wait, and then see what this one has queued.
    endpoints.lock(endpoint)
    return queue_wanted(endpoint, _missing(endpoint, events, counted_at))


def _missing(
    endpoint: Endpoint, events: list[Event], counted_at: datetime | None = None
) -> list[Event]:
    earlier = _covering(endpoint, counted_at).of(events)
    covered = set(earlier.values_list("event", flat=True))
    return [event for event in events if event.id not in covered]


def _covering(endpoint: Endpoint, counted_at: datetime | None = None) -> DeliveryQuerySet:
    """The deliveries that keep a recovery from sending their events.

    One that has died since a count was shown was not in that count, so it is among them.
    """
    since_the_count = Q(settled_at__gte=counted_at) if counted_at else Q()
    return Delivery.objects.filter(Q(status__in=_NOT_MISSED) | since_the_count, endpoint=endpoint)


def _types_of(endpoint: Endpoint) -> list[str]:
    return [name for name in Catalogue.of(endpoint).names if endpoint.wants(name)]


def wanted(endpoint: Endpoint, events: list[Event]) -> list[queueing.Addressed]:
    """Those that its types and filters let through, and that it can still be sent."""
    # They are read again, since the caller may have waited for a withdrawal's lock.
    now = Event.objects.filter(id__in=[event.id for event in events], day__in=days_of(events))
    standing = set(now.filter(withdrawn_at=None).values_list("id", flat=True))
    subscribed = [event for event in events if event.id in standing and endpoint.takes(event)]
    verdicts = stored_events.judge(endpoint, parents.among(subscribed, endpoint))
    return [
        queueing.Addressed(event.id, event.day, version, endpoint.id, endpoint.status)
        for event, version, excluded_by in verdicts
        if version and not excluded_by
    ]


def queue_wanted(endpoint: Endpoint, events: list[Event]) -> int:
    """The caller has locked the endpoint."""
    event_locks.keep_from_erasure(events)
    addressed = wanted(endpoint, events)
    endpoint.misses.filter(event__in=[each.event_id for each in addressed]).delete()
    queueing.enqueue(addressed, Delivery.Trigger.RECOVERY, Delivery.Priority.BACKLOG)
    replay_marks.mark(addressed)
    return len(addressed)


def missed(endpoint: Endpoint) -> Missed:
    """Its unreplayed dead letters that a recovery would send."""
    covered = _covering(endpoint).filter(event=OuterRef("event"), day=OuterRef("day"))
    dead = (
        Delivery.objects.unreplayed()
        # With the day, only one partition is searched for each event.
        .annotate(own=FilteredRelation("event", condition=Q(event__day=F("day"))))
        .filter(
            ~Exists(covered),
            Q(own__size=None) | Q(own__size__gt=0),
            endpoint=endpoint,
            own__type__in=_types_of(endpoint),
            own__accepted_at__gte=window_start(),
            own__test=endpoint.for_tests,
        )
    )
    if endpoint.children:
        dead = dead.filter(parents.sendable_to(endpoint, "own__"))
    if endpoint.filters:
        # Recovery would pass these over. Beyond one step's worth, the count may be too high.
        events = Event.objects.filter(id__in=dead.values("event")[:STEP]).defer("body")
        verdicts = stored_events.judge(endpoint, list(events))
        dead = dead.exclude(event__in=[v.event.id for v in verdicts if not v.passes])
    with sql.indexed_read():
        found = dead.aggregate(count=Count("event", distinct=True), since=Min("own__accepted_at"))
    return Missed(**found)
