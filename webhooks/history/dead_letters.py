"""Replaying dead letters. A replay is a new delivery; the dead letter stays as it is."""

from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from uuid import UUID

from django.db import transaction
from django.db.models import Prefetch

from merchants import audit
from webhooks import endpoints
from webhooks.contract.refusals import Conflict, NotFound
from webhooks.history import delivery_log, replay
from webhooks.history.paging import Window
from webhooks.history.selections import Selection, Step
from webhooks.models import Delivery, Endpoint, Event
from webhooks.models.delivery import DeliveryQuerySet
from webhooks.reporting.capped_counts import MOST_COUNTED, CappedCount

STEP = 500

Status = Delivery.Status


class Skip(StrEnum):
    """Why a replay passes over a dead letter."""

    ENDPOINT_DELETED = "the endpoint has been deleted"
    WITHDRAWN = "the platform has withdrawn the event"
    SENT_AGAIN = "the event has been sent to the endpoint again"
    ERASED = "the event's payload has been erased"
    TOO_OLD = "the event is too old to replay"
    UNWANTED = "the endpoint's types or filters no longer let the event through"


@dataclass(frozen=True)
class Preview:
    """What a replay would do with the oldest 10,000 dead letters that match."""

    replayed: CappedCount
    skipped: Counter[Skip]


def matching(selection: Selection) -> DeliveryQuerySet:
    made = delivery_log.made_between(selection.since, selection.until)
    dead = Delivery.objects.filter(made, status=Status.DEAD)
    if selection.merchant or selection.endpoint:
        return dead.filter(endpoint__in=delivery_log.endpoint_ids(selection))
    return dead


def unreplayed(window: Window, merchant: str | None, endpoint: UUID | None) -> list[Delivery]:
    """One page of them, newest first."""
    selection = Selection(merchant, endpoint, since=window.since, until=window.until)
    return window.by_id(matching(selection).unreplayed().select_related("endpoint"))


def unreplayed_of_newest(selection: Selection, examined: int) -> DeliveryQuerySet:
    """Of the newest `examined` dead letters that match, those that nobody has replayed."""
    dead = matching(selection)
    # With a list of ids in place of this range, PostgreSQL would look for each in every partition.
    first_left_out = dead.order_by("-id").values_list("id", flat=True)[examined:].first()
    return (dead.filter(id__gt=first_left_out) if first_left_out else dead).unreplayed()


def successors(dead: list[Delivery]) -> dict[UUID, Delivery]:
    """For each dead letter that has been replayed, the latest delivery that took its place."""
    related = Delivery.objects.filter(event__in={letter.event_id for letter in dead})
    latest = {(other.event_id, other.endpoint_id): other for other in related.order_by("id")}
    pairs = ((letter, latest.get((letter.event_id, letter.endpoint_id))) for letter in dead)
    return {letter.id: other for letter, other in pairs if other and other.id != letter.id}


def preview(selection: Selection) -> Preview:
    ids = list(matching(selection).order_by("id").values_list("id", flat=True)[: MOST_COUNTED + 1])
    reasons = Counter(_judge(ids[:MOST_COUNTED]).values())
    skipped = Counter({reason: count for reason, count in reasons.items() if reason})
    return Preview(CappedCount(reasons[None], len(ids) > MOST_COUNTED), skipped)


def why_skipped(letter: Delivery) -> Skip | None:
    return _judge([letter.id]).get(letter)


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
    events = [letter.event for letter, skip in _judge(ids).items() if not skip]
    return replay.queue_wanted(endpoint, sorted(events, key=lambda event: event.accepted_at))


def _judge(ids: list[UUID]) -> dict[Delivery, Skip | None]:
    dead = Delivery.objects.filter(id__in=ids, status=Status.DEAD)
    events = Event.objects.only(
        "type", "version", "accepted_at", "day", "test", "size", "withdrawn_at"
    )
    letters = dead.only("event", "endpoint").prefetch_related(Prefetch("event", events), "endpoint")
    unreplayed, earliest = (
        set(dead.unreplayed().values_list("id", flat=True)),
        replay.window_start(),
    )
    verdicts: dict[Delivery, Skip | None] = {}
    filtered: dict[Endpoint, dict[UUID, Delivery]] = defaultdict(dict)
    for letter in letters:
        event, endpoint = letter.event, letter.endpoint
        applies = {
            Skip.ENDPOINT_DELETED: endpoint.deleted_at,
            Skip.WITHDRAWN: event.withdrawn_at,
            Skip.SENT_AGAIN: letter.id not in unreplayed,
            Skip.ERASED: event.erased,
            Skip.TOO_OLD: event.accepted_at < earliest,
            Skip.UNWANTED: not endpoint.takes(event),
        }
        verdicts[letter] = next((skip for skip in Skip if applies[skip]), None)
        if endpoint.filters and not verdicts[letter]:
            filtered[endpoint][event.id] = letter
    # Filters need the bodies, which are read only for the endpoints that have any.
    for endpoint, by_event in filtered.items():
        passing = replay.wanted(endpoint, [letter.event for letter in by_event.values()])
        for event_id in by_event.keys() - {each.event_id for each in passing}:
            verdicts[by_event[event_id]] = Skip.UNWANTED
    return verdicts
