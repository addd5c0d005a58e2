from uuid import UUID

from django.db.models import Q
from rest_framework.request import Request
from rest_framework.response import Response

from webhooks.api import paging
from webhooks.api.serializers import outcomes as serializers
from webhooks.api.views.base import PlatformView, operation
from webhooks.api.views.merchants import find_merchant
from webhooks.history import dead_letters
from webhooks.models import Endpoint, Event, finding
from webhooks.models.delivery import with_event_merchants
from webhooks.support import event_erasure, withdrawals


def _find_event(event_id: UUID) -> Event:
    return finding.by_id(Event.objects.all(), event_id, "event")


class EventList(PlatformView):
    """Its route is shared with publishing."""

    @operation(
        "list_platform_events",
        {200: paging.page_of(serializers.EventSummary)},
        query=serializers.PlatformEventFilter,
        refusals=[404],
        tags=["Outcomes"],
    )
    def get(self, request: Request) -> Response:
        """List all merchants' events.

        Test events are among them, and payloads are left out. A withdrawal with the same range,
        type and merchant covers exactly these events.
        """
        scope = withdrawals.Scope(
            type=self.query.get("type"), merchant=self.query.get("merchant_id")
        )
        withdrawals.check_names(scope, "merchant_id")
        events = scope.events.defer("body").annotate(delivered=withdrawals.DELIVERED)
        return paging.page(
            request, self.query, serializers.EventSummary, events, time="accepted_at"
        )


class OneEvent(PlatformView):
    @operation("get_platform_event", {200: serializers.PlatformEvent})
    def get(self, request: Request, event_id: UUID) -> Response:
        """Read any merchant's event, with its deliveries."""
        return Response(serializers.PlatformEvent(_find_event(event_id)).data)


class EventPayload(PlatformView):
    @operation("erase_event_payload", {204: None})
    def delete(self, request: Request, event_id: UUID) -> Response:
        """Erase an event's payload.

        Its waiting deliveries are cancelled, and it cannot be sent again. The answers to it go too.
        Publishing with its `id` or `idempotency_key` then gets 409.
        """
        event_erasure.erase(self.actor, _find_event(event_id))
        return Response(status=204)


class FailingEndpoints(PlatformView):
    @operation(
        "list_failing_endpoints",
        {200: paging.page_of(serializers.FailingEndpoint)},
        query=paging.Paging,
    )
    def get(self, request: Request) -> Response:
        """List the endpoints that are suspended, or have failed since their last success."""
        unwell = Q(suspended_at__isnull=False) | Q(state__failing_since__isnull=False)
        failing = Endpoint.objects.existing().filter(unwell).select_related("state")
        return paging.page(request, self.query, serializers.FailingEndpoint, failing)


class DeadLetters(PlatformView):
    @operation(
        "list_dead_letters",
        {200: paging.page_of(serializers.DeadLetter)},
        query=serializers.DeadLetterFilter,
        refusals=[404],
    )
    def get(self, request: Request) -> Response:
        """List the dead letters that nobody has replayed, across all merchants."""
        merchant_id, endpoint_id = self.query.get("merchant_id"), self.query.get("endpoint_id")
        if merchant_id:
            find_merchant(merchant_id)
        return paging.page(
            request,
            self.query,
            serializers.DeadLetter,
            lambda window: dead_letters.unreplayed(window, merchant_id, endpoint_id),
            load=with_event_merchants,
        )
