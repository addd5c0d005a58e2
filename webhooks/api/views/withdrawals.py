from typing import Any
from uuid import UUID

from drf_spectacular.types import OpenApiTypes
from rest_framework.request import Request
from rest_framework.response import Response

from webhooks.api import paging
from webhooks.api.serializers import withdrawals as serializers
from webhooks.api.views.base import PlatformView, operation
from webhooks.models import Withdrawal
from webhooks.support import withdrawal_report, withdrawals


class Withdrawals(PlatformView):
    @operation(
        "create_withdrawal",
        {202: serializers.Withdrawal, 200: serializers.WithdrawalPreview},
        body=serializers.NewWithdrawal,
        refusals=[404, 409],
    )
    def post(self, request: Request) -> Response:
        """Withdraw events that were published by mistake.

        Give a range or `ids`, and first look at the preview that `dry_run` gives. A job cancels
        their waiting deliveries. The feed then leaves them out, they cannot be sent again, and
        their keys get 409. Their payloads stay. This cannot be undone.
        """
        fields = dict(self.body)
        reason, expected = fields.pop("reason", ""), fields.pop("expected", None)
        dry_run, scope = fields.pop("dry_run"), withdrawals.Scope(**fields)
        if dry_run:
            preview = withdrawals.preview(scope, expected)
            return Response(serializers.WithdrawalPreview(preview).data)
        withdrawal = withdrawals.start(self.actor, scope, reason, expected)
        return Response(serializers.Withdrawal(withdrawal).data, 202)

    @operation(
        "list_withdrawals", {200: paging.page_of(serializers.Withdrawal)}, query=paging.Paging
    )
    def get(self, request: Request) -> Response:
        """List withdrawals."""
        rows = Withdrawal.objects.select_related("job")
        return paging.page(request, self.query, serializers.Withdrawal, rows)


class OneWithdrawal(PlatformView):
    @operation("get_withdrawal", {200: serializers.Withdrawal})
    def get(self, request: Request, withdrawal_id: UUID) -> Response:
        """See how far a withdrawal has got."""
        return Response(serializers.Withdrawal(withdrawals.find(withdrawal_id)).data)


class Recipients(PlatformView):
    @operation(
        "export_withdrawal_recipients",
        {(200, withdrawal_report.MEDIA_TYPE): OpenApiTypes.BINARY},
        refusals=[409],
    )
    def get(self, request: Request, withdrawal_id: UUID) -> Any:
        """Download who has a withdrawal's events, as CSV.

        Each row is one event and one way in which its merchant got it. `how` is `delivered`,
        `attempted` (it was sent, and got a 5xx or no answer) or `feed` (it may have been read
        there). The withdrawal must have ended.
        """
        return withdrawal_report.response(self.actor, withdrawals.find(withdrawal_id))
