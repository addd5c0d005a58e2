from typing import Any

from drf_spectacular.types import OpenApiTypes
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from merchants.models import Merchant
from webhooks.api.serializers import audit as serializers
from webhooks.api.views.base import PlatformView, operation
from webhooks.history import audit_feed
from webhooks.models import finding
from webhooks.support import audit_export, audit_log


def _checked(filters: dict[str, Any]) -> dict[str, Any]:
    if "merchant_id" in filters:
        # An empty list for a misspelt id would read as "nobody did anything". A deleted merchant
        # keeps its entries.
        finding.by_id(Merchant.objects.all(), filters["merchant_id"], "merchant")
    return filters


class AuditLog(PlatformView):
    @operation(
        "read_audit_log", {200: serializers.AuditPage}, query=serializers.AuditQuery, refusals=[404]
    )
    def get(self, request: Request) -> Response:
        """Read the audit log, oldest first.

        Follow `next` until it is null, even past an empty page. To go on later, pass the last
        answer's `cursor` with the same filters. No entry is skipped, however late it was committed.
        """
        filters = dict(self.query)
        cursor, limit = filters.pop("cursor", None), filters.pop("limit")
        page = audit_feed.read(audit_log.matching(**_checked(filters)), cursor, limit)
        following = replace_query_param(request.build_absolute_uri(), "cursor", page.cursor)
        return Response(
            {
                "results": serializers.AuditEntry(page.entries, many=True).data,
                "cursor": page.cursor,
                "next": following if page.more else None,
            }
        )


class AuditExport(PlatformView):
    @operation(
        "export_audit_log",
        {(200, "text/csv"): OpenApiTypes.BINARY},
        query=serializers.AuditFilter,
        refusals=[404],
    )
    def get(self, request: Request) -> Any:
        """Download the audit log as CSV, newest first."""
        return audit_export.response(self.actor, _checked(self.query))
