"""Applying an endpoint's pins and filters, as they are now, to events that are already stored."""

import copy
import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple
from uuid import UUID

from django.db.models import F, Value

from webhooks.catalogue import Catalogue
from webhooks.contract import envelope, payloads
from webhooks.contract.field_values import Values
from webhooks.contract.predicates import Predicate
from webhooks.keys.bodies import unpack_all
from webhooks.models import Endpoint, Event, EventBody
from webhooks.models.days import days_of
from webhooks.subscriptions import content_filters, parents, pins, routing

TRIED_BY_DEFAULT = 50
# Filters need the bodies, which can be 256 KiB for each event.
_FILTERED_AT_ONCE = 100


class Verdict(NamedTuple):
    event: Event
    # None if the event has no version that is low enough.
    version: int | None
    excluded_by: Predicate | None = None

    @property
    def passes(self) -> bool:
        return self.version is not None and self.excluded_by is None


def judge(endpoint: Endpoint, events: Sequence[Event], *, as_new: bool = False) -> list[Verdict]:
    """The events need no `body` loaded.

    Unless `as_new`, an event that the endpoint has had a delivery of keeps that version.
    """
    catalogue, subscription = Catalogue.of(endpoint), routing.Subscription.of(endpoint)
    earlier = endpoint.deliveries.of([] if as_new else events)
    sent_as = dict(earlier.values_list("event", "version"))
    step = _FILTERED_AT_ONCE if endpoint.filters else max(len(events), 1)
    verdicts = []
    for start in range(0, len(events), step):
        some = events[start : start + step]
        bodies = _bodies(some, load=bool(endpoint.filters))
        for event in some:
            if event.id not in bodies:  # It has been erased, or has just been pruned.
                verdicts.append(Verdict(event, None))
                continue
            versions, catalogued = bodies[event.id], catalogue.type(event.type)
            data_in = partial(_data, versions)
            made = routing.decide(
                subscription, catalogued, versions, data_in, sent_as.get(event.id)
            )
            verdicts.append(Verdict(event, made.version, made.excluded_by))
    return verdicts


def try_filters(
    endpoint: Endpoint, filters: object = None, limit: int = TRIED_BY_DEFAULT
) -> list[Verdict]:
    """Judge the newest events of its types, by these unsaved filters or else by its own."""
    catalogue = Catalogue.of(endpoint)
    if filters is not None:
        endpoint = copy.copy(endpoint)
        endpoint.filters = content_filters.check(filters, endpoint, catalogue)
        endpoint.versions = pins.of(endpoint, catalogue)
    types, reaching = list(pins.of(endpoint, catalogue)), parents.events_for(endpoint)
    events = reaching.filter(type__in=types, test=endpoint.for_tests).exclude(size=0)
    return judge(endpoint, list(events.defer("body").order_by("-accepted_at")[:limit]), as_new=True)


def excluded_by(endpoint: Endpoint, event: Event) -> str | None:
    """The predicate, in words, that kept the event from it when the event was published."""
    exclusions: dict[str, str] = json.loads(event.exclusions or "{}")
    return exclusions.get(str(endpoint.id))


def _bodies(events: Sequence[Event], *, load: bool) -> dict[UUID, dict[int, bytes]]:
    """Each event's bodies by version. Without `load` they are empty, and only list the versions."""
    ids, body = [event.id for event in events], F("body") if load else Value(b"")
    days = days_of(events)
    rows = [
        *Event.objects.filter(id__in=ids, day__in=days)
        .exclude(size=0)
        .values_list("id", "version", body),
        *EventBody.objects.filter(event__in=ids, day__in=days).values_list(
            "event", "version", body
        ),
    ]
    bodies: dict[UUID, dict[int, bytes]] = defaultdict(dict)
    for (id, version, _), content in zip(rows, unpack_all(rows), strict=True):
        bodies[id][version] = content
    return bodies


def _data(bodies: Mapping[int, bytes], version: int) -> Values:
    return Values([payloads.parse(envelope.data_of(bodies[version]))])
