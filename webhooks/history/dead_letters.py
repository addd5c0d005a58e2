"""Replaying dead letters. A replay is a new delivery; the dead letter stays as it is."""

from collections import defaultdict
from contextlib import suppress
from uuid import UUID

from django.db import transaction

from merchants import audit
from webhooks import endpoints
from webhooks.contract.refusals import Conflict, NotFound
from webhooks.history import delivery_log, replay
from webhooks.history.paging import Window
from webhooks.history.selections import Selection, Step
from webhooks.models import Delivery, Endpoint, Event
from webhooks.models.delivery import DeliveryQuerySet

STEP = 500

Status = Delivery.Status


def matching(selection: Selection) -> DeliveryQuerySet:
    made = delivery_log.made_between(selection.since, selection.until)
    dead = Delivery.objects.filter(made, status=Status.DEAD)
    if selection.merchant or selection.endpoint:
        return dead.filter(endpoint__in=delivery_log.endpoint_ids(selection))
    return dead


def unreplayed(window: Window, merchant: str | None, endpoint: UUID | None) -> list[Delivery]:
    """One page of them, newest first."""
    selection = Selection(merchant, endpoint, since=window.since, until=window.until)
    rows = matching(selection).unreplayed().select_related("endpoint")
    rows = rows.filter(id__lt=window.after[1]) if window.after else rows
    return list(rows.order_by("-id")[: window.limit])


def successors(dead: list[Delivery]) -> dict[UUID, Delivery]:
    """For each dead letter that has been replayed, the latest delivery that took its place."""
    related = Delivery.objects.filter(event__in={letter.event_id for letter in dead})
    latest = {(other.event_id, other.endpoint_id): other for other in related.order_by("id")}
    pairs = ((letter, latest.get((letter.event_id, letter.endpoint_id))) for letter in dead)
    return {letter.id: other for letter, other in pairs if other and other.id != letter.id}


@transaction.atomic
def replay_one(actor: audit.Actor, letter: Delivery) -> Delivery:
    if letter.status != Status.DEAD:
        raise Conflict("Only a dead letter can be replayed.")
    replay.check_replayable(letter.event)
    queued = _replay(letter.endpoint, [letter.id])
    made = successors([letter]).get(letter.id)
    if made is None:
        reason = "The endpoint's types or filters no longer let this event through."
        raise Conflict(f"{reason} Redeliver sends it anyway.")
    if not queued:
        raise Conflict("This event has been delivered or queued since. Redeliver sends it anyway.")
    merchant_id = letter.endpoint.merchant_id
    audit.record(actor, "delivery.replayed", letter.id, merchant_id, delivery=made.id)
    return made


def replay_step(selection: Selection, cursor: str) -> Step:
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
    return Step(len(ids), sent, str(ids[-1]) if ids else "")


@transaction.atomic
def _replay(endpoint: Endpoint, ids: list[UUID]) -> int:
    # The lock makes a second replay wait, and then see what this one has queued.
    endpoints.lock(endpoint)
    letters = Delivery.objects.filter(id__in=ids).unreplayed()
    events = Event.objects.filter(
        id__in=letters.values("event"), accepted_at__gte=replay.window_start()
    )
    return replay.queue_wanted(endpoint, list(events.defer("body").order_by("accepted_at")))
