"""Replaying dead letters. A replay is a new delivery; the dead letter stays as it is."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from typing import NamedTuple
from uuid import UUID

from django.db import transaction
from django.db.models import Case, Exists, F, FilteredRelation, OuterRef, Q, Value, When

from merchants import audit
from webhooks import endpoints, sql
from webhooks.contract.refusals import Conflict, NotFound
from webhooks.history import delivery_log, replay
from webhooks.history.paging import Window
from webhooks.history.selections import Selection, Step
from webhooks.models import Delivery, Endpoint, Event, Stop
from webhooks.models.delivery import DeliveryQuerySet, has_successor
from webhooks.reporting.capped_counts import MOST_COUNTED, CappedCount
from webhooks.subscriptions import parents

# How many dead letters one step of a job takes.
STEP = 500
# How many a preview reads with one statement.
_PREVIEW_STEP = MOST_COUNTED + 1

Status = Delivery.Status


class Skip(StrEnum):
    """Why a replay passes over a dead letter."""

    SENT_AGAIN = "the event has been sent to the endpoint again"
    ENDPOINT_DELETED = "the endpoint has been deleted"
    WITHDRAWN = "the platform has withdrawn the event"
    ERASED = "the event's payload has been erased"
    PARENT_CHANGED = "the event's merchant has left this parent"
    TOO_OLD = "the event is too old to replay"
    UNWANTED = "the endpoint's types or filters no longer let the event through"


@dataclass(frozen=True)
class Preview:
    """What a replay would do. It stops once it has found 10,000 dead letters to replay."""

    replayed: CappedCount
    skipped: Counter[Skip]
    # The replays by their endpoint, and by whether a stop covers them.
    destinations: Counter[tuple[Endpoint, bool]]


class _Verdict(NamedTuple):
    id: UUID
    event_id: UUID
    endpoint: Endpoint
    skip: Skip | None
    stopped: bool


def matching(selection: Selection) -> DeliveryQuerySet:
    made = delivery_log.made_between(selection.since, selection.until)
    dead = Delivery.objects.filter(made, status=Status.DEAD)
    if selection.counted_at:
        dead = dead.exclude(settled_at__gte=selection.counted_at)
    if selection.merchant or selection.endpoint:
        return dead.filter(endpoint__in=delivery_log.endpoint_ids(selection))
    return dead


def unreplayed(window: Window, merchant: str | None, endpoint: UUID | None) -> list[Delivery]:
    """One page of them, newest first."""
    selection = Selection(merchant, endpoint, since=window.since, until=window.until)
    return window.by_id(matching(selection).unreplayed().select_related("endpoint"))


def count_unreplayed(selection: Selection) -> CappedCount:
    with sql.indexed_read():
        return CappedCount.of(matching(selection).unreplayed().order_by("id").values("id"))


def successors(dead: list[Delivery]) -> dict[UUID, Delivery]:
    """For each dead letter that has been replayed, the latest delivery that took its place."""
    related = Delivery.objects.filter(event__in={letter.event_id for letter in dead})
    latest = {(other.event_id, other.endpoint_id): other for other in related.order_by("id")}
    pairs = ((letter, latest.get((letter.event_id, letter.endpoint_id))) for letter in dead)
    return {letter.id: other for letter, other in pairs if other and other.id != letter.id}


def preview(selection: Selection) -> Preview:
    dead = matching(selection)
    skipped = +Counter({Skip.SENT_AGAIN: dead.filter(replayed=True).count()})
    destinations: Counter[tuple[Endpoint, bool]] = Counter()
    count = 0
    for verdict in _all_judged(dead.filter(replayed=False)):
        if verdict.skip:
            skipped[verdict.skip] += 1
        elif count == MOST_COUNTED:
            return Preview(CappedCount(count, capped=True), skipped, destinations)
        else:
            count += 1
            destinations[verdict.endpoint, verdict.stopped] += 1
    return Preview(CappedCount(count), skipped, destinations)


def why_skipped(letter: Delivery) -> Skip | None:
    return next((each.skip for each in _judge(Delivery.objects.filter(id=letter.id), 1)), None)


@transaction.atomic
def replay_one(actor: audit.Actor, letter: Delivery) -> Delivery:
    if letter.status != Status.DEAD:
        raise Conflict("Only a dead letter can be replayed.")
    if not _replay(letter.endpoint, [letter.id]):
        raise Conflict(f"It cannot be replayed, because {why_skipped(letter)}.")
    made = successors([letter])[letter.id]
    merchant_id = letter.endpoint.merchant_id
    audit.record(actor, "delivery.replayed", letter.id, merchant_id, delivery=made.id)
    return made


def run_step(selection: Selection, cursor: str) -> Step:
    """Replay the oldest that come after `cursor`."""
    rest = matching(selection).filter(id__gt=cursor) if cursor else matching(selection)
    ids = list(rest.order_by("id").values_list("id", flat=True)[:STEP])
    by_endpoint: dict[UUID, list[UUID]] = defaultdict(list)
    for endpoint_id, id in Delivery.objects.filter(id__in=ids).values_list("endpoint", "id"):
        by_endpoint[endpoint_id].append(id)
    sent = 0
    # In id order, so that two jobs lock the same endpoints without a deadlock.
    for endpoint in Endpoint.objects.existing().filter(id__in=by_endpoint).order_by("id"):
        with suppress(NotFound):
            sent += _replay(endpoint, by_endpoint[endpoint.id])
    of_withdrawn = Delivery.objects.filter(id__in=ids, event__withdrawn_at__isnull=False)
    return Step(len(ids), sent, str(ids[-1]) if ids else "", of_withdrawn.count())


@transaction.atomic
def _replay(endpoint: Endpoint, ids: list[UUID]) -> int:
    # The lock makes a second replay wait, and then see what this one has queued.
    endpoints.lock(endpoint)
    verdicts = _judge(Delivery.objects.filter(id__in=ids), len(ids))
    return replay.queue_wanted(endpoint, _events([each for each in verdicts if not each.skip]))


def _all_judged(dead: DeliveryQuerySet) -> Iterator[_Verdict]:
    rest = dead
    while verdicts := _judge(rest, _PREVIEW_STEP):
        yield from verdicts
        rest = dead.filter(id__gt=verdicts[-1].id)


def _judge(deliveries: DeliveryQuerySet, most: int) -> list[_Verdict]:
    """Decide for the oldest dead letters among them. The preview and the replay both use this."""
    reasons = {
        Skip.SENT_AGAIN: Q(replayed=True) | Q(has_successor()),
        Skip.ENDPOINT_DELETED: Q(endpoint__deleted_at__isnull=False),
        Skip.WITHDRAWN: Q(own__withdrawn_at__isnull=False),
        Skip.ERASED: Q(own__size=0),
        Skip.TOO_OLD: Q(own__accepted_at__lt=replay.window_start()),
    }
    stops = Stop.objects.in_force().covering(OuterRef("own__type"), OuterRef("own__merchant"))
    judged = deliveries.filter(status=Status.DEAD).annotate(
        # With the day, only one partition is searched for each event.
        own=FilteredRelation("event", condition=Q(event__day=F("day"))),
        skip=Case(*(When(applies, then=Value(skip.name)) for skip, applies in reasons.items())),
        stopped=Exists(stops),
    )
    columns = ("id", "event", "endpoint", "skip", "stopped", "own__type", "own__test")
    with sql.indexed_read():
        rows = list(judged.order_by("id").values_list(*columns)[:most])
    targets = Endpoint.objects.in_bulk({endpoint_id for _, _, endpoint_id, *_ in rows})
    # Making a model is slow, so one unsaved event stands for all those of its type and mode.
    unsaved_event = cache(Event)

    @cache
    def by_type(endpoint_id: UUID, type: str, test: bool) -> Skip | None:
        wanted = targets[endpoint_id].takes(unsaved_event(type=type, test=test))
        return None if wanted else Skip.UNWANTED

    verdicts = [
        _Verdict(id, event, targets[to], Skip[skip] if skip else by_type(to, *kind), stopped)
        for id, event, to, skip, stopped, *kind in rows
    ]
    return _with_filters(_with_parents(verdicts))


def _with_parents(verdicts: list[_Verdict]) -> list[_Verdict]:
    """Only an endpoint with `children` can have a dead letter of a merchant that has left."""
    left = set()
    for endpoint in {each.endpoint for each in verdicts if each.endpoint.children}:
        own = [each for each in verdicts if each.endpoint == endpoint and not each.skip]
        events = parents.events_for(endpoint).filter(id__in=[each.event_id for each in own])
        sendable = set(events.values_list("id", flat=True))
        left |= {each.id for each in own if each.event_id not in sendable}
    return [
        each._replace(skip=Skip.PARENT_CHANGED) if each.id in left else each for each in verdicts
    ]


def _with_filters(verdicts: list[_Verdict]) -> list[_Verdict]:
    """Filters need the bodies, which are read only for the endpoints that have any."""
    filtered: dict[Endpoint, list[_Verdict]] = defaultdict(list)
    for verdict in verdicts:
        if verdict.endpoint.filters and not verdict.skip:
            filtered[verdict.endpoint].append(verdict)
    unwanted = set()
    for endpoint, own in filtered.items():
        passing = {each.event_id for each in replay.wanted(endpoint, _events(own))}
        unwanted |= {each.id for each in own if each.event_id not in passing}
    return [each._replace(skip=Skip.UNWANTED) if each.id in unwanted else each for each in verdicts]


def _events(verdicts: list[_Verdict]) -> list[Event]:
    events = Event.objects.filter(id__in=[each.event_id for each in verdicts]).defer("body")
    return sorted(events, key=lambda event: event.accepted_at)
