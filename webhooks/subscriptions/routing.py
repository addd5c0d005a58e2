"""Whether an endpoint gets an event, and in which version. Publishing and replay both ask here."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from webhooks.catalogue import CataloguedType
from webhooks.contract import event_filters
from webhooks.contract.field_values import Values
from webhooks.contract.predicates import Predicate
from webhooks.models import Endpoint
from webhooks.subscriptions import content_filters


@dataclass(frozen=True, slots=True)
class Subscription:
    """An endpoint's types, pinned versions and filters."""

    events: list[str]
    versions: Mapping[str, int]
    filters: Sequence[Predicate] = ()

    @classmethod
    def of(cls, endpoint: Endpoint) -> Self:
        return cls(endpoint.events, endpoint.versions, content_filters.of(endpoint))

    def wants(self, event_type: str) -> bool:
        return event_filters.matches(self.events, event_type)


class Decision(NamedTuple):
    # The version that the endpoint is on.
    wanted: int
    # The version that it would be sent, or None if the event has none that is low enough.
    version: int | None
    # The first predicate that the event's data does not satisfy.
    failed: Predicate | None = None
    # A predicate whose field that version lacks, so that it cannot be applied.
    unfit: Predicate | None = None
    # True if a sunset made it unfit. Otherwise the publisher supplied too low a version.
    lapsed: bool = False

    @property
    def excluded_by(self) -> Predicate | None:
        return self.failed or self.unfit


def decide(
    subscription: Subscription,
    catalogued: CataloguedType,
    supplied: Collection[int],
    data_in: Callable[[int], Values],
    sent_as: int | None = None,
) -> Decision:
    """Apply the pins and filters to an event that exists in the `supplied` versions.

    `sent_as` is the version of an earlier delivery to this endpoint, which a replay keeps.
    """
    pin = subscription.versions.get(catalogued.name, catalogued.first)
    wanted = catalogued.resolve(pin)
    version = sent_as or catalogued.nearest(wanted, supplied)
    filters = subscription.filters
    if version is None or not filters:
        return Decision(wanted, version)
    applying = content_filters.applying(filters, catalogued.name, catalogued.schemas[version])
    failed = content_filters.first_failing(applying, data_in(version))
    # Filters that were saved for a later version do not keep back an event that it has had.
    if sent_as and pin in catalogued.live:
        return Decision(wanted, version, failed)
    unfit = content_filters.unfit(filters, catalogued, pin, version)
    lapsed = bool(unfit and content_filters.unfit(filters, catalogued, pin, wanted))
    return Decision(wanted, version, failed, unfit[0] if unfit else None, lapsed)
