"""Whose stored events an endpoint can be sent, and whose a merchant can read.

An event belongs to its merchant, and keeps the parent that the merchant had when it was published.
That parent can read it for good, but is sent it only while the merchant is its child. The
platform's own account is a further parent of everyone. Only an endpoint with `children` is sent
another merchant's events.

Publishing and dispatching apply the same rule in `routes` and `load`, their own statements.
"""

from collections.abc import Sequence

from django.db.models import Q, QuerySet

from merchants.models import PLATFORM, Merchant
from webhooks.models import Endpoint, Event, FormerParent
from webhooks.models.days import days_of


def events_for(endpoint: Endpoint) -> QuerySet[Event]:
    """Those that it can be sent, whatever their types."""
    return Event.objects.filter(sendable_to(endpoint))


def sendable_to(endpoint: Endpoint, path: str = "") -> Q:
    """The condition on events. `path` leads to them from another model, as `event__` does."""
    owner = endpoint.merchant_id
    own = Q(**{f"{path}merchant": owner})
    if not endpoint.children:
        return own
    if owner == PLATFORM:
        return ~Q(**{f"{path}merchant__in": Merchant.objects.exclude(deleted_at=None)})
    family = Merchant.objects.filter(Q(id=owner) | Q(parent=owner))
    return Q(**{f"{path}merchant__in": family}) & (own | Q(**{f"{path}parent": owner}))


def among(events: Sequence[Event], endpoint: Endpoint) -> list[Event]:
    """Those of these events that it can be sent. Its merchant's own need no query."""
    others = [event for event in events if event.merchant_id != endpoint.merchant_id]
    refused = {event.id for event in others}
    allowed = events_for(endpoint).filter(id__in=refused, day__in=days_of(others))
    refused -= set(allowed.values_list("id", flat=True))
    return [event for event in events if event.id not in refused]


def has_left(event: Event, merchant_id: str) -> bool:
    """Whether this merchant was the event's parent, and its child has left it since."""
    still_there = Merchant.objects.filter(id=event.merchant_id, parent=merchant_id)
    return event.parent_id == merchant_id and not still_there.exists()


def readable_by(merchant_id: str) -> QuerySet[Event]:
    """For finding an event by its id. A merchant's lists and feed hold only its own."""
    if merchant_id == PLATFORM:
        return Event.objects.all()
    return Event.objects.filter(Q(merchant=merchant_id) | Q(parent=merchant_id))


def endpoints_for(event: Event) -> QuerySet[Endpoint]:
    """Those that can have had it, deleted ones included."""
    of_parents = Q(children=True, merchant__in=[event.parent_id or PLATFORM, PLATFORM])
    return Endpoint.objects.filter(Q(merchant=event.merchant_id) | of_parents)


def children_ever(merchant_id: str) -> set[str]:
    """Its children, and those that have left it."""
    former = FormerParent.objects.filter(parent=merchant_id).values_list("child", flat=True)
    return {*Merchant.objects.filter(parent=merchant_id).values_list("id", flat=True), *former}
