from collections.abc import Sequence
from typing import Any
from uuid import UUID

from rest_framework.request import Request
from rest_framework.response import Response

from webhooks.api import paging
from webhooks.api.serializers import history as serializers
from webhooks.api.views.base import MerchantView, operation
from webhooks.catalogue import Catalogue
from webhooks.history import lookups
from webhooks.models import Event
from webhooks.models.delivery import with_event_merchants, with_stops

_PERIOD = frozenset(paging.Period().fields)


def _filters(query: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in query.items() if name not in _PERIOD}


def _payload_bytes(events: Sequence[Event]) -> list[int]:
    """The lowest version is shown twice: as `payload`, and among the `payloads`."""
    sizes = lookups.body_sizes(events)
    return [sizes[event.id][event.version] + sum(sizes[event.id].values()) for event in events]


class Events(MerchantView):
    @operation(
        "list_events", {200: paging.page_of(serializers.Event)}, query=serializers.EventFilter
    )
    def get(self, request: Request) -> Response:
        """List events.

        Every event that was published for you, whether or not an endpoint subscribed to it.
        """
        if "type" in self.query:
            # An empty list for a misspelt type would read as "no such payments".
            Catalogue(self.merchant_id).schema(self.query["type"])
        return paging.page(
            request,
            self.query,
            serializers.Event,
            lambda window: lookups.events(self.merchant_id, window, **_filters(self.query)),
            time="accepted_at",
            measure=_payload_bytes,
            load=lookups.with_bodies,
        )


class OneEvent(MerchantView):
    @operation("get_event", {200: serializers.Event})
    def get(self, request: Request, event_id: UUID) -> Response:
        """Read an event.

        A parent can also read the events that were published for its children while they were its.
        """
        event = lookups.find_event(self.merchant_id, event_id)
        return Response(serializers.Event(event, context={"reader": self.merchant_id}).data)


class Deliveries(MerchantView):
    @operation(
        "list_deliveries",
        {200: paging.page_of(serializers.Delivery)},
        query=serializers.DeliveryFilter,
    )
    def get(self, request: Request) -> Response:
        """List deliveries.

        A delivery is one event on its way to one endpoint.
        """
        return paging.page(
            request,
            self.query,
            serializers.Delivery,
            lambda window: lookups.deliveries(self.merchant_id, window, **_filters(self.query)),
            load=lambda rows: with_event_merchants(with_stops(rows)),
        )


class OneDelivery(MerchantView):
    @operation("get_delivery", {200: serializers.DeliveryDetail}, query=serializers.AttemptRange)
    def get(self, request: Request, delivery_id: UUID) -> Response:
        """Read a delivery, with each request and answer.

        If its attempts would pass 8 MiB, the answer has the latest. The first one's `number` is
        then above 1, and `attempts_before` gives the rest.
        """
        delivery = lookups.find_delivery(self.merchant_id, delivery_id)
        attempts = lookups.latest_attempts(delivery, self.query.get("attempts_before"))
        return Response(serializers.DeliveryDetail(delivery, context={"attempts": attempts}).data)
