"""What the platform sees of its events' outcomes, across all merchants."""

from rest_framework import serializers

from webhooks import models
from webhooks.api.paging import Period
from webhooks.api.serializers.base import Id, Line, Output
from webhooks.api.serializers.endpoints import STATUSES, SuspendedFor
from webhooks.api.serializers.history import Delivery, Event, Miss


class PlatformEvent(Event):
    parent_id = serializers.CharField(
        allow_null=True, help_text="Its merchant's parent when it was published."
    )
    misses = Miss(many=True, help_text="The endpoints that lack it for want of a version.")  # type: ignore[assignment]
    idempotency_key = serializers.SerializerMethodField(help_text="Null for a test event.")
    withdrawal_id = serializers.UUIDField(allow_null=True)
    deliveries = Delivery(many=True, source="latest_deliveries", help_text="Newest first.")

    def get_idempotency_key(self, event: models.Event) -> str | None:
        return None if event.test else event.idempotency_key


class PlatformEventFilter(Period):
    type = Line(required=False)
    merchant_id = Line(required=False)


class EventSummary(Output):
    id = serializers.UUIDField()
    merchant_id = serializers.CharField()
    type = serializers.CharField()
    test = serializers.BooleanField()
    subject = serializers.CharField(allow_null=True)
    payment_id = serializers.CharField(allow_null=True)
    order_id = serializers.CharField(allow_null=True)
    external_id = serializers.CharField(allow_null=True)
    accepted_at = serializers.DateTimeField(help_text="What `since` and `until` compare with.")
    delivered = serializers.BooleanField(help_text="Whether an endpoint has answered it with 2xx.")
    withdrawn_at = serializers.DateTimeField(allow_null=True)
    withdrawal_id = serializers.UUIDField(allow_null=True)


class FailingEndpoint(Output):
    id = serializers.UUIDField()
    merchant_id = serializers.CharField()
    url = serializers.CharField(source="__str__", help_text="Without its query.")
    status = serializers.ChoiceField(STATUSES)
    mode = serializers.ChoiceField(models.Endpoint.Mode.values)
    failing_since = serializers.DateTimeField(source="state.failing_since", allow_null=True)
    paused_since = serializers.DateTimeField(allow_null=True)
    suspended_at = serializers.DateTimeField(allow_null=True)
    suspended_for = SuspendedFor()


class DeadLetterFilter(Period):
    merchant_id = Line(required=False)
    endpoint_id = Id(required=False)


class DeadLetter(Delivery):
    merchant_id = serializers.CharField(source="endpoint.merchant_id", help_text="The endpoint's.")
