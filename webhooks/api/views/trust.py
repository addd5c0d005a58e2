"""What a receiver needs in order to recognise us."""

from django.conf import settings
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from webhooks.api.serializers import request_options as serializers
from webhooks.api.views.base import MerchantView, operation
from webhooks.keys import token_rotation


class SourceAddresses(MerchantView):
    @operation("get_source_addresses", {200: serializers.SourceAddresses})
    def get(self, request: Request) -> Response:
        """List the addresses that webhooks come from.

        They are for a firewall's allow-list. Every merchant shares them, so verify signatures too.
        """
        return Response({"addresses": list(map(str, settings.WEBHOOKS_SOURCE_ADDRESSES))})


class KeySet(APIView):
    authentication_classes = ()
    permission_classes = ()

    @extend_schema(
        operation_id="get_jwks", summary="Get the JWT keys", responses=serializers.KeySet
    )
    def get(self, request: Request) -> Response:
        """The public keys that verify our JWTs, as a JWK Set. It needs no API key."""
        caching = {"Cache-Control": f"public, max-age={token_rotation.CACHE_SECONDS}"}
        return Response({"keys": token_rotation.published()}, headers=caching)
