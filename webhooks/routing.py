"""Whether an endpoint gets a stored event, and in which version."""

import copy
import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple
from uuid import UUID

from webhooks import content_filters, pins
from webhooks.catalogue import Catalogue
from webhooks.contract import envelope, payloads
from webhooks.contract.predicates import Predicate
from webhooks.models import Delivery, Endpoint, Event, EventBody

TRIED_BY_DEFAULT = 50
# Bodies can be 256 KiB each.
_BODIES_AT_ONCE = 100


class Verdict(NamedTuple):
    event: Event
    # None if the event has no version that is low enough.
    version: int | None
    excluded_by: Predicate | None = None

    @property
    def passes(self) -> bool:
        return self.version is not None and self.excluded_by is None


def judge(endpoint: Endpoint, events: Sequence[Event], *, as_new: bool = False) -> list[Verdict]:
    """Apply its pins and filters as they are now. The events need no `body` loaded.

    Unless `as_new`, an event that it has had a delivery of keeps the version of that delivery.
    """
    catalogue = Catalogue()
    several = [event.id for event in events if len(catalogue.lineage(event.type).shapes) > 1]
    given, later = _first_given(endpoint, [] if as_new else several), _later_versions(several)
    filters, verdicts = json.dumps(endpoint.filters), []
    for event in events:
        lineage = catalogue.lineage(event.type)
        supplied = [event.version, *later.get(event.id, ())]
        version = given.get(event.id) or lineage.nearest(pins.version(endpoint, lineage), supplied)
        pin, unfit = pins.stored(endpoint, lineage), []
        # Filters that were saved for a later version have no say in one that it has had.
        if version and (event.id not in given or pin not in lineage.live):
            unfit = content_filters.unfit(filters, lineage, pin, version)
        verdicts.append(Verdict(event, version, unfit[0] if unfit else None))
    if not endpoint.filters:
        return verdicts
    return [
        verdict
        for start in range(0, len(verdicts), _BODIES_AT_ONCE)
        for verdict in _filtered(endpoint, verdicts[start : start + _BODIES_AT_ONCE], catalogue)
    ]


def try_filters(
    endpoint: Endpoint, filters: object = None, limit: int = TRIED_BY_DEFAULT
) -> list[Verdict]:
    """Judge the newest events of its types, by these unsaved filters or else by its own."""
    catalogue = Catalogue()
    if filters is not None:
        endpoint = copy.copy(endpoint)
        endpoint.filters = content_filters.check(filters, endpoint, catalogue)
        endpoint.versions = pins.of(endpoint, catalogue)
    events = Event.objects.filter(
        merchant_id=endpoint.merchant_id, type__in=list(pins.of(endpoint, catalogue))
    )
    return judge(endpoint, list(events.defer("body").order_by("-accepted_at")[:limit]), as_new=True)


def excluded_by(endpoint: Endpoint, event: Event) -> str | None:
    """The predicate, in words, that kept the event from it when the event was published."""
    exclusions: dict[str, str] = json.loads(event.exclusions or "{}")
    return exclusions.get(str(endpoint.id))


def bodies(verdicts: Sequence[Verdict]) -> dict[UUID, bytes]:
    """Each event's body in its verdict's version, by the event's id."""
    wanted = {(v.event.id, v.version) for v in verdicts}
    lowest = [v.event.id for v in verdicts if v.version == v.event.version]
    others = [v.event.id for v in verdicts if v.version not in (None, v.event.version)]
    rows = [
        *Event.objects.filter(id__in=lowest).values_list("id", "version", "body"),
        *EventBody.objects.filter(event__in=others).values_list("event", "version", "body"),
    ]
    return {id: bytes(body) for id, version, body in rows if (id, version) in wanted}


def _filtered(endpoint: Endpoint, verdicts: list[Verdict], catalogue: Catalogue) -> list[Verdict]:
    filters, found = json.dumps(endpoint.filters), bodies(verdicts)
    judged = []
    for event, version, unfit in verdicts:
        if version is None or event.id not in found:  # Or it has just been pruned.
            judged.append(Verdict(event, None))
            continue
        shape = catalogue.lineage(event.type).shapes[version]
        data: Mapping[str, Any] = payloads.parse(envelope.data_of(found[event.id]))
        applying = content_filters.applying(filters, event.type, shape)
        failed = content_filters.first_failing(applying, data)
        judged.append(Verdict(event, version, failed or unfit))
    return judged


def _first_given(endpoint: Endpoint, event_ids: list[UUID]) -> dict[UUID, int]:
    # Filtered here, so that the database has only the index on event to choose from.
    rows = Delivery.objects.filter(event__in=event_ids).values_list("event", "endpoint", "version")
    return {event_id: version for event_id, at, version in rows if at == endpoint.id}


def _later_versions(event_ids: list[UUID]) -> dict[UUID, list[int]]:
    versions = defaultdict(list)
    for id, version in EventBody.objects.filter(event__in=event_ids).values_list(
        "event", "version"
    ):
        versions[id].append(version)
    return versions
