"""Which endpoints get a new event, and in which version."""

from collections.abc import Callable, Iterable
from datetime import date
from uuid import UUID

import msgspec
from django.db import transaction

from merchants.models import PLATFORM
from webhooks import sql
from webhooks.contract.field_values import Values
from webhooks.deliveries import ordering, queueing
from webhooks.models import Tally
from webhooks.publishing.validation import CheckedEvent
from webhooks.reporting.tallies import Tallies
from webhooks.subscriptions import remembered, routing


class Route(msgspec.Struct):
    endpoint_id: sql.Id
    status: str
    ordered: bool
    children: bool
    for_tests: bool
    subscription: routing.Subscription


class Routes(msgspec.Struct):
    """Where one merchant's events can go: to its own endpoints, and to some of its parents'."""

    merchant_id: str
    parent_id: str | None
    endpoints: list[Route]


class _Row(msgspec.Struct):
    merchant_id: str
    # Whether the endpoint is listed for this merchant's children, and not for its own events.
    as_parent: bool
    parent_id: str | None = None
    # The rest are left out for a merchant that has no endpoint.
    endpoint_id: sql.Id = sql.Id("")
    status: str = ""
    ordered: bool = False
    children: bool = False
    for_tests: bool = False
    # These stay JSON text, which makes a cache key, so that no event pays for parsing them.
    events: str = ""
    versions: str = ""
    revision: int = 0
    has_filters: bool = False


class Plan(msgspec.Struct):
    merchant_id: str
    parent_id: str | None
    # Each with its version, and whether it is held because its filters have lapsed.
    recipients: list[tuple[Route, int, bool]] = []
    # The predicate that excluded it, in words, by endpoint.
    exclusions: dict[UUID, str] = {}
    # The version of each endpoint that can be sent none of those supplied.
    misses: dict[UUID, int] = {}
    # For each recipient that gets a lower version than its own, its own.
    not_supplied: list[int] = []

    def addressed(
        self, event_id: UUID, day: date, type: str, subject: str | None = None
    ) -> list[queueing.Addressed]:
        return [
            queueing.Addressed(
                event_id,
                day,
                version,
                to.endpoint_id,
                to.status,
                type if held else None,
                self._order_key(to, subject) if to.ordered and subject else None,
            )
            for to, version, held in self.recipients
        ]

    def _order_key(self, to: Route, subject: str) -> str:
        return ordering.key_among_merchants(self.merchant_id, subject) if to.children else subject


class _Merchant(msgspec.Struct):
    id: str


def routes(merchants: Iterable[str], reads: sql.Reads) -> Callable[[], dict[str, Routes]]:
    """Returns a function that gives the routes of each of these merchants that exists."""
    rows = reads.add("publishing/routes", _Row, [_Merchant(id) for id in merchants])
    return lambda: _by_merchant(rows())


def _by_merchant(rows: list[_Row]) -> dict[str, Routes]:
    filtered = remembered.with_filters(
        {UUID(row.endpoint_id): row.revision for row in rows if row.has_filters}
    )
    found: dict[str, Routes] = {}
    # By their ids, since SQLite reads many merchants in several statements, which each repeat them.
    of_parents: dict[str, dict[sql.Id, Route]] = {}
    for row in rows:
        if not row.as_parent and row.merchant_id not in found:
            found[row.merchant_id] = Routes(row.merchant_id, row.parent_id, [])
        if not row.endpoint_id:
            continue
        if row.has_filters:
            subscription = filtered.get(UUID(row.endpoint_id))
        else:
            subscription = remembered.without_filters(row.events, row.versions)
        # There is none if the endpoint's merchant has been erased since the first statement.
        if not subscription:
            continue
        route = Route(
            row.endpoint_id, row.status, row.ordered, row.children, row.for_tests, subscription
        )
        if row.as_parent:
            of_parents.setdefault(row.merchant_id, {})[row.endpoint_id] = route
        else:
            found[row.merchant_id].endpoints.append(route)
    for child in found.values() if of_parents else ():
        for parent in child.parent_id, PLATFORM:
            if parent in of_parents and parent != child.merchant_id:
                child.endpoints += of_parents[parent].values()
    return found


def plan(checked: CheckedEvent, candidates: Routes) -> Plan:
    result = Plan(candidates.merchant_id, candidates.parent_id)
    # All the endpoints share these, so that the data is read once however many filters they have.
    values: dict[int, Values] = {}

    def data_in(version: int) -> Values:
        if version not in values:
            values[version] = Values([checked.value_in(version)])
        return values[version]

    for route in candidates.endpoints:
        if route.for_tests != checked.test or not route.subscription.wants(checked.type):
            continue
        made = routing.decide(route.subscription, checked.catalogued, checked.data, data_in)
        if made.version is None or (made.unfit and not made.lapsed):
            result.misses[UUID(route.endpoint_id)] = made.wanted
        elif made.failed:
            result.exclusions[UUID(route.endpoint_id)] = str(made.failed)
        else:
            result.recipients.append((route, made.version, made.lapsed))
            if made.version != made.wanted:
                result.not_supplied.append(made.wanted)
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
