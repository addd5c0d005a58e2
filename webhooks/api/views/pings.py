"""Samples and pings.

Their stored answers are encrypted, since an endpoint may echo the credentials that it was sent.
"""

from uuid import UUID

from rest_framework.request import Request
from rest_framework.response import Response

from webhooks import endpoints
from webhooks.api.idempotency import Storing
from webhooks.api.serializers import pings as serializers
from webhooks.api.views.base import SendingView, operation
from webhooks.health import pings


class SendSample(SendingView):
    @operation(
        "test_endpoint",
        {200: serializers.Sample},
        body=serializers.NewSample,
        refusals=[409],
        storing=Storing.AFTER_THE_EFFECT,
        secret=True,
    )
    def post(self, request: Request, endpoint_id: UUID) -> Response:
        """Send a sample event, and wait for the answer.

        It is signed like any other and carries `"test": true`. It is not stored or retried.
        Its data is the version's example, altered where needed to pass the endpoint's filters.
        """
        endpoint = endpoints.find(self.merchant_id, endpoint_id)
        return Response(
            serializers.Sample(pings.send_sample(self.actor, endpoint, **self.body)).data
        )


class Verify(SendingView):
    @operation(
        "verify_endpoint",
        {200: serializers.Verification},
        body=serializers.NewVerification,
        refusals=[404],
        storing=Storing.AFTER_THE_EFFECT,
        secret=True,
    )
    def post(self, request: Request) -> Response:
        """Ping an endpoint, and end its suspension.

        If it answers the signed ping with 2xx, its held deliveries go out by themselves, oldest
        first. This never enables a disabled endpoint.
        """
        if endpoint_id := self.body.get("endpoint_id"):
            endpoint = endpoints.find(self.merchant_id, endpoint_id, "endpoint_id")
        else:
            endpoint = pings.endpoint_to_verify(self.merchant_id)
        return Response(serializers.Verification(pings.verify(self.actor, endpoint)).data)
