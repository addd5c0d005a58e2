from rest_framework.request import Request
from rest_framework.response import Response

from merchants import accounts
from merchants.models import Merchant
from webhooks.api import paging
from webhooks.api.serializers import merchants as serializers
from webhooks.api.views.base import PlatformView, operation
from webhooks.contract.refusals import Conflict, NotFound


def find_merchant(merchant_id: str) -> Merchant:
    try:
        return Merchant.objects.get(id=merchant_id)
    except Merchant.DoesNotExist:
        raise NotFound(f"There is no merchant {merchant_id!r}.") from None


class Merchants(PlatformView):
    @operation(
        "create_merchant", {201: serializers.Merchant}, body=serializers.NewMerchant, refusals=[409]
    )
    def post(self, request: Request) -> Response:
        """Create a merchant."""
        try:
            merchant = accounts.create(self.actor, **self.body)
        except accounts.MerchantExists:
            raise Conflict("is taken. Use PATCH to change that merchant.", "id") from None
        return Response(serializers.Merchant(merchant).data, 201)

    @operation("list_merchants", {200: paging.page_of(serializers.Merchant)}, query=paging.Paging)
    def get(self, request: Request) -> Response:
        """List merchants."""
        return paging.page(
            request,
            self.query,
            serializers.Merchant,
            lambda window: window.of(Merchant.objects.all(), "created_at"),
            id_type=str,
        )


class OneMerchant(PlatformView):
    @operation("get_merchant", {200: serializers.Merchant})
    def get(self, request: Request, merchant_id: str) -> Response:
        """Read a merchant."""
        return Response(serializers.Merchant(find_merchant(merchant_id)).data)

    @operation("update_merchant", {200: serializers.Merchant}, body=serializers.MerchantChange)
    def patch(self, request: Request, merchant_id: str) -> Response:
        """Change a merchant's name or email."""
        merchant = accounts.update(self.actor, find_merchant(merchant_id), **self.body)
        return Response(serializers.Merchant(merchant).data)
