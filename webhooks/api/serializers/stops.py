from rest_framework import serializers

from webhooks import models
from webhooks.api.serializers.base import Input, Line, Output
from webhooks.deliveries.stops import MOST_COUNTED
from webhooks.models.stop import MAX_REASON


class NewStop(Input):
    reason = Line(MAX_REASON, help_text="For staff and the audit log. Merchants never see it.")
    type = Line(required=False, help_text="A type in the catalogue. Default: every type.")
    merchant = Line(required=False, help_text="A merchant's id. Default: every merchant.")


class Stop(Output):
    id = serializers.UUIDField()
    reason = serializers.CharField()
    type = serializers.CharField(allow_null=True, help_text="Null for every type.")
    merchant = serializers.CharField(
        source="merchant_id", allow_null=True, help_text="Null for every merchant."
    )
    waiting = serializers.SerializerMethodField(
        help_text=f"The deliveries that have come due and wait for it, up to {MOST_COUNTED:,}. One "
        "that several stops cover counts for only one of them."
    )
    created_by = serializers.CharField()
    created_at = serializers.DateTimeField()

    def get_waiting(self, stop: models.Stop) -> int:
        return int(self.context["waiting"][stop].value)
