from uuid import UUID

from rest_framework.request import Request
from rest_framework.response import Response

from merchants import api_keys
from merchants.models import ApiKey, Merchant
from webhooks.api import paging
from webhooks.api.serializers import merchants as serializers
from webhooks.api.views.base import PlatformView, operation
from webhooks.api.views.merchants import find_merchant
from webhooks.models import finding

KEY_PAGE = paging.page_of(serializers.Key)


class KeysView(PlatformView):
    """Shared by merchants' keys and the platform's. For the platform's, `owner` is None."""

    def list_keys(self, owner: Merchant | None) -> Response:
        keys = ApiKey.objects.filter(merchant=owner)
        return paging.page(self.request, self.query, serializers.Key, keys)

    def revoke(self, owner: Merchant | None, key_id: UUID) -> Response:
        key = finding.by_id(ApiKey.objects.filter(merchant=owner), key_id, "key")
        api_keys.revoke(self.actor, key)
        return Response(status=204)


class MerchantKeys(KeysView):
    @operation(
        "create_merchant_key", {201: serializers.IssuedKey}, body=serializers.NewKey, secret=True
    )
    def post(self, request: Request, merchant_id: str) -> Response:
        """Issue a key to a merchant."""
        key, token = api_keys.issue(self.actor, find_merchant(merchant_id), **self.body)
        return Response({**serializers.Key(key).data, "key": token}, 201)

    @operation("list_merchant_keys", {200: KEY_PAGE}, query=paging.Paging)
    def get(self, request: Request, merchant_id: str) -> Response:
        """List a merchant's keys."""
        return self.list_keys(find_merchant(merchant_id))


class OneMerchantKey(KeysView):
    @operation("revoke_merchant_key", {204: None})
    def delete(self, request: Request, merchant_id: str, key_id: UUID) -> Response:
        """Revoke a merchant's key."""
        return self.revoke(find_merchant(merchant_id), key_id)


class PlatformKeys(KeysView):
    @operation("list_platform_keys", {200: KEY_PAGE}, query=paging.Paging)
    def get(self, request: Request) -> Response:
        """List platform keys.

        Only the `create_platform_key` command makes one, so a leaked key cannot make more.
        """
        return self.list_keys(None)


class OnePlatformKey(KeysView):
    @operation("revoke_platform_key", {204: None})
    def delete(self, request: Request, key_id: UUID) -> Response:
        """Revoke a platform key."""
        return self.revoke(None, key_id)
