"""Which of a merchant's endpoints get a new event, and in which version."""

import json
from collections.abc import Iterable
from functools import lru_cache
from uuid import UUID

import msgspec
from django.db import transaction

from webhooks import content_filters, queueing, sql
from webhooks.contract import event_filters
from webhooks.drafts import Draft
from webhooks.models import Tally
from webhooks.tallies import Tallies


class Route(msgspec.Struct):
    merchant_id: str
    endpoint_id: sql.Id
    status: str
    # These stay JSON text, which makes a cache key, so that no event pays for parsing them.
    events: str
    versions: str
    filters: str


class Plan(msgspec.Struct):
    # Each with its version, and whether it is held because its filters have lapsed.
    recipients: list[tuple[Route, int, bool]] = []
    # The predicate that excluded it, in words, by endpoint.
    exclusions: dict[UUID, str] = {}
    # The version of each endpoint that can be sent none of those supplied.
    misses: dict[UUID, int] = {}
    # For each recipient that gets a lower version than its own, its own.
    not_supplied: list[int] = []

    def addressed(self, event_id: UUID, type: str) -> list[queueing.Addressed]:
        return [
            queueing.Addressed(event_id, version, to.endpoint_id, to.status, type if held else None)
            for to, version, held in self.recipients
        ]


class _Merchant(msgspec.Struct):
    id: str


def routes(merchants: Iterable[str]) -> dict[str, list[Route]]:
    """The endpoints of each of these merchants that exists."""
    found: dict[str, list[Route]] = {}
    for route in sql.fetch("routes", Route, [_Merchant(id) for id in merchants]):
        known = found.setdefault(route.merchant_id, [])
        if route.endpoint_id:
            known.append(route)
    return found


def plan(draft: Draft, candidates: list[Route]) -> Plan:
    lineage, result = draft.lineage, Plan()
    for route in candidates:
        if not _wants(route.events, draft.type):
            continue
        pin = wanted = version = draft.version
        if len(lineage.shapes) > 1:
            pin = _pins(route.versions).get(draft.type, lineage.first)
            wanted = lineage.resolve(pin)
            version = lineage.nearest(wanted, draft.data) or 0
        filtered = route.filters != content_filters.NONE
        unfit = bool(
            filtered and version and content_filters.unfit(route.filters, lineage, pin, version)
        )
        # Only lapsed filters are the merchant's to mend. Otherwise the version is too low for them.
        if not version or (
            unfit and not content_filters.unfit(route.filters, lineage, pin, wanted)
        ):
            result.misses[UUID(route.endpoint_id)] = wanted
            continue
        if filtered:
            applying = content_filters.applying(route.filters, draft.type, lineage.shapes[version])
            if failed := content_filters.first_failing(applying, draft.data[version].value):
                result.exclusions[UUID(route.endpoint_id)] = str(failed)
                continue
        result.recipients.append((route, version, unfit))
        if version != wanted:
            result.not_supplied.append(wanted)
    return result


def count_left_out(plans: Iterable[tuple[str, Plan]]) -> None:
    """Count the versions that these types' plans wanted and were not given.

    After the commit, since the counts' rows are shared and a publisher's may take long.
    """
    tallies = Tallies()
    for type, each in plans:
        for version in each.not_supplied:
            tallies.add(Tally.Metric.VERSION_NOT_SUPPLIED, f"{type} v{version}")
        for version in each.misses.values():
            tallies.add(Tally.Metric.VERSION_MISSED, f"{type} v{version}")
    transaction.on_commit(tallies.save, robust=True)


@lru_cache(maxsize=4096)
def _wants(patterns_json: str, event_type: str) -> bool:
    return event_filters.matches(json.loads(patterns_json), event_type)


@lru_cache(maxsize=4096)
def _pins(versions_json: str) -> dict[str, int]:
    pins: dict[str, int] = json.loads(versions_json)
    return pins
