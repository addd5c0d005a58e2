from uuid import UUID

from rest_framework.request import Request
from rest_framework.response import Response

from webhooks import endpoints
from webhooks.api.serializers import replay as serializers
from webhooks.api.views.base import MerchantView, SendingView, operation
from webhooks.history import lookups, replay
from webhooks.support import merchant_recovery


class Redeliver(SendingView):
    @operation(
        "redeliver_event",
        {202: serializers.Redelivery},
        body=serializers.NewRedelivery,
        refusals=[409],
    )
    def post(self, request: Request, event_id: UUID) -> Response:
        """Send an event again.

        It is sent whatever happened before, with the same id and body and eight new attempts. An
        event that the platform has withdrawn or erased gets 409, and so does a former child's. It
        goes only to your own endpoints, never to a parent's or a child's.
        """
        event = lookups.find_event(self.merchant_id, event_id)
        endpoint_id = self.body.get("endpoint_id")
        endpoint = endpoint_id and endpoints.find(self.merchant_id, endpoint_id, "endpoint_id")
        ids = replay.redeliver(self.actor, event, endpoint, owner=self.merchant_id)
        return Response({"delivery_ids": ids}, 202)


class Recover(SendingView):
    @operation("recover_endpoint", {202: serializers.Recovery}, body=serializers.NewRecovery)
    def post(self, request: Request, endpoint_id: UUID) -> Response:
        """Send an endpoint everything that it missed.

        This takes the events in the range that match its filter and have no delivered, pending or
        held delivery there, so repeating the call adds nothing. If the range has more than 10,000
        events, a job does the work. Poll it until it has a `finished_at`.
        """
        endpoint = endpoints.find(self.merchant_id, endpoint_id)
        recovery = merchant_recovery.recover(self.actor, endpoint, **self.body)
        optional = {name: value for name, value in vars(recovery).items() if value}
        return Response(serializers.Recovery({"deliveries": 0, **optional}).data, 202)


class OneJob(MerchantView):
    @operation("get_job", {200: serializers.Job})
    def get(self, request: Request, job_id: UUID) -> Response:
        """See how far a large recovery has got."""
        return Response(serializers.Job(merchant_recovery.find_job(self.merchant_id, job_id)).data)
