from datetime import timedelta
from uuid import UUID

from django.db.models import Prefetch
from django.utils import timezone
from rest_framework.request import Request
from rest_framework.response import Response

from webhooks import endpoints
from webhooks.api import paging
from webhooks.api.idempotency import Storing
from webhooks.api.serializers import endpoints as serializers
from webhooks.api.serializers.filters import FilterTrial, NewFilterTrial
from webhooks.api.views.base import MerchantView, operation
from webhooks.endpoints import rotation
from webhooks.models import Endpoint, Miss
from webhooks.reporting import statistics
from webhooks.subscriptions import stored_events


class Endpoints(MerchantView):
    @operation(
        "create_endpoint",
        {201: serializers.RegisteredEndpoint},
        body=serializers.NewEndpoint,
        refusals=[409],
        secret=True,
    )
    def post(self, request: Request) -> Response:
        """Register an endpoint.

        The answer holds its signing secret, which is never shown again. You can have 20 endpoints,
        unless the platform has given you another limit.
        """
        endpoint, key = endpoints.register(self.actor, self.merchant_id, **self.body)
        return Response({**serializers.Endpoint(endpoint).data, "secret": key.secret}, 201)

    @operation("list_endpoints", {200: paging.page_of(serializers.Endpoint)}, query=paging.Paging)
    def get(self, request: Request) -> Response:
        """List endpoints."""
        owned = Endpoint.objects.existing().filter(merchant_id=self.merchant_id)
        misses = Prefetch("misses", Miss.objects.order_by("-created_at")[:1], "prefetched_misses")
        whole = owned.select_related("state").prefetch_related("secrets", misses)
        return paging.page(request, self.query, serializers.Endpoint, whole)


class OneEndpoint(MerchantView):
    @operation("get_endpoint", {200: serializers.Endpoint})
    def get(self, request: Request, endpoint_id: UUID) -> Response:
        """Read an endpoint."""
        return Response(serializers.Endpoint(endpoints.find(self.merchant_id, endpoint_id)).data)

    @operation(
        "update_endpoint",
        {200: serializers.Endpoint},
        body=serializers.EndpointSettings,
        refusals=[409],
    )
    def patch(self, request: Request, endpoint_id: UUID) -> Response:
        """Change, disable or enable an endpoint.

        A change applies to retries that are already waiting. Enabling does not end a suspension.
        """
        endpoint = endpoints.find(self.merchant_id, endpoint_id)
        return Response(
            serializers.Endpoint(endpoints.update(self.actor, endpoint, **self.body)).data
        )

    @operation("delete_endpoint", {204: None})
    def delete(self, request: Request, endpoint_id: UUID) -> Response:
        """Delete an endpoint.

        Its waiting deliveries are cancelled and its secrets erased. The delivery log stays.
        """
        endpoints.delete(self.actor, endpoints.find(self.merchant_id, endpoint_id))
        return Response(status=204)


class RotateSecret(MerchantView):
    @operation(
        "rotate_secret",
        {200: serializers.Rotation},
        body=serializers.NewRotation,
        refusals=[409],
        secret=True,
    )
    def post(self, request: Request, endpoint_id: UUID) -> Response:
        """Rotate an endpoint's secret.

        Both secrets sign during the overlap, and rotating again then is a 409. An overlap of 0,
        for a leak, is always allowed and retires every earlier secret at once.
        """
        endpoint = endpoints.find(self.merchant_id, endpoint_id)
        return Response(
            serializers.Rotation(rotation.rotate(self.actor, endpoint, **self.body)).data
        )


class TryFilters(MerchantView):
    @operation("try_filters", {200: FilterTrial}, body=NewFilterTrial, storing=Storing.NEVER)
    def post(self, request: Request, endpoint_id: UUID) -> Response:
        """Try filters against recent events.

        It says which of the newest events of the endpoint's types would pass. Nothing is sent.
        """
        verdicts = stored_events.try_filters(
            endpoints.find(self.merchant_id, endpoint_id), **self.body
        )
        passed = sum(verdict.passes for verdict in verdicts)
        trial = {"tried": len(verdicts), "passed": passed, "results": verdicts}
        return Response(FilterTrial(trial).data)


class EndpointStatistics(MerchantView):
    @operation(
        "get_endpoint_stats", {200: serializers.Statistics}, query=serializers.StatisticsPeriod
    )
    def get(self, request: Request, endpoint_id: UUID) -> Response:
        """See how an endpoint is doing."""
        endpoint = endpoints.find(self.merchant_id, endpoint_id)
        since = self.query.get("since") or timezone.now() - timedelta(days=1)
        return Response(serializers.Statistics(statistics.of(endpoint, since)).data)
