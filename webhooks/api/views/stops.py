from uuid import UUID

from rest_framework.request import Request
from rest_framework.response import Response

from webhooks.api import paging
from webhooks.api.serializers import stops as serializers
from webhooks.api.views.base import PlatformView, operation
from webhooks.deliveries import stops
from webhooks.models import Stop
from webhooks.reporting.capped_counts import CappedCount


class Stops(PlatformView):
    @operation("create_stop", {201: serializers.Stop}, body=serializers.NewStop, refusals=[404])
    def post(self, request: Request) -> Response:
        """Stop deliveries.

        It covers everything, one `type`, one `merchant`, or one type at one merchant. Within a
        second no request that it covers is started, and the feed withholds its events. Publishing
        goes on, and what waits uses up no attempt.
        """
        stop = stops.create(self.actor, **self.body)
        context = {"waiting": {stop: CappedCount(0)}}
        return Response(serializers.Stop(stop, context=context).data, 201)

    @operation("list_stops", {200: paging.page_of(serializers.Stop)}, query=paging.Paging)
    def get(self, request: Request) -> Response:
        """List the stops in force."""
        return paging.page(
            request,
            self.query,
            serializers.Stop,
            Stop.objects.in_force(),
            context=lambda shown: {"waiting": stops.waiting(shown)},
        )


class OneStop(PlatformView):
    @operation("lift_stop", {204: None})
    def delete(self, request: Request, stop_id: UUID) -> Response:
        """Lift a stop.

        What waited is sent at each endpoint's rate, unless another stop covers it.
        """
        stops.lift(self.actor, stop_id)
        return Response(status=204)
