from typing import Any

from drf_spectacular.types import OpenApiTypes
from rest_framework.request import Request
from rest_framework.response import Response

from merchants import accounts
from merchants.models import PLATFORM, Merchant
from webhooks.api import paging
from webhooks.api.serializers import merchants as serializers
from webhooks.api.views.base import MerchantView, PlatformView, operation
from webhooks.contract import typed_input
from webhooks.contract.refusals import Conflict
from webhooks.messaging import notice_addresses
from webhooks.models import finding
from webhooks.support import leaving, merchant_export, parenting


def find_merchant(merchant_id: str) -> Merchant:
    return finding.by_id(Merchant.objects.existing(), merchant_id, "merchant")


class Merchants(PlatformView):
    @property
    def about(self) -> str:
        return typed_input.line(self.given.get("id") or "", "id")

    @operation(
        "create_merchant", {201: serializers.Merchant}, body=serializers.NewMerchant, refusals=[409]
    )
    def post(self, request: Request) -> Response:
        """Create a merchant."""
        try:
            merchant = parenting.create(self.actor, **self.body)
        except accounts.MerchantExists:
            raise Conflict(
                "is taken, perhaps by a deleted merchant. Use PATCH to change one.", "id"
            ) from None
        return Response(serializers.Merchant(merchant).data, 201)

    @operation(
        "list_merchants",
        {200: paging.page_of(serializers.Merchant)},
        query=serializers.MerchantFilter,
        refusals=[404],
    )
    def get(self, request: Request) -> Response:
        """List merchants."""
        merchants = Merchant.objects.existing()
        if (parent := self.query.get("parent", PLATFORM)) != PLATFORM:
            merchants = merchants.filter(parent=find_merchant(parent))
        return paging.page(request, self.query, serializers.Merchant, merchants, id_type=str)


class OneMerchant(PlatformView):
    @operation("get_merchant", {200: serializers.Merchant})
    def get(self, request: Request, merchant_id: str) -> Response:
        """Read a merchant."""
        return Response(serializers.Merchant(find_merchant(merchant_id)).data)

    @operation(
        "update_merchant",
        {200: serializers.Merchant},
        body=serializers.MerchantChange,
        refusals=[409],
    )
    def patch(self, request: Request, merchant_id: str) -> Response:
        """Change a merchant's parent, name, email or endpoint limit."""
        merchant = parenting.update(self.actor, find_merchant(merchant_id), **self.body)
        return Response(serializers.Merchant(merchant).data)

    @operation("delete_merchant", {202: serializers.Erasure})
    def delete(self, request: Request, merchant_id: str) -> Response:
        """Delete a merchant, and erase its data.

        Its keys, portal sessions and deliveries end at once, and a job erases the rest. This cannot
        be undone, and its id cannot be used again.
        """
        return Response(serializers.Erasure(leaving.delete(self.actor, merchant_id)).data, 202)


class MerchantErasure(PlatformView):
    @operation("get_erasure", {200: serializers.Erasure})
    def get(self, request: Request, merchant_id: str) -> Response:
        """See how far the erasure of a deleted merchant has got."""
        return Response(serializers.Erasure(leaving.job_of(merchant_id)).data)


class MerchantExport(PlatformView):
    @operation("export_merchant", {(200, merchant_export.MEDIA_TYPE): OpenApiTypes.BINARY})
    def get(self, request: Request, merchant_id: str) -> Any:
        """Download a merchant's data.

        Each line is a JSON object with a `kind`. The last is `{"kind":"end"}`.
        """
        return merchant_export.response(self.actor, find_merchant(merchant_id))


class NoticeAddresses(MerchantView):
    @operation("get_notice_addresses", {200: serializers.NoticeAddresses})
    def get(self, request: Request) -> Response:
        """See where notices about failing endpoints go."""
        return Response(serializers.NoticeAddresses(Merchant.objects.get(id=self.merchant_id)).data)

    @operation(
        "put_notice_addresses",
        {200: serializers.NoticeAddresses},
        body=serializers.NewNoticeAddresses,
    )
    def put(self, request: Request) -> Response:
        """Set further addresses for notices."""
        merchant = Merchant.objects.get(id=self.merchant_id)
        notice_addresses.save(self.actor, merchant, self.body["addresses"])
        return Response(serializers.NoticeAddresses(merchant).data)
