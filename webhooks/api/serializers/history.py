from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from webhooks import models
from webhooks.api.paging import Period
from webhooks.api.serializers.base import Id, Input, JsonObject, Line, Mode, Output
from webhooks.catalogue import listing
from webhooks.contract.outcomes import Outcome
from webhooks.contract.refusals import Invalid

STATUSES = models.Delivery.Status.values
OUTCOMES = [outcome.value for outcome in Outcome if outcome is not Outcome.INTERRUPTED]


class EventFilter(Period):
    type = Line(required=False)
    subject = Line(required=False)
    payment_id = Line(required=False)
    order_id = Line(required=False)
    external_id = Line(required=False)
    lookup = Line(
        512, required=False, help_text="A type's own look-up field and a value: `refund_id:re_1`."
    )
    mode = Mode(help_text="Default: `live`.")

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if "lookup" in attrs:
            field, _, value = (part.strip() for part in attrs["lookup"].partition(":"))
            known = listing.lookup_fields()
            if field not in known or not value:
                fields = ", ".join(known) or "no type names any"
                raise Invalid(f"must be field:value, with a look-up field ({fields}).", "lookup")
            attrs["lookup"] = field, value
        attrs["test"] = attrs.pop("mode", None) == models.Endpoint.Mode.TEST
        return super().validate(attrs)


class Miss(Output):
    """An endpoint did not get an event, because the platform left its version out."""

    event_id = serializers.UUIDField()
    endpoint_id = serializers.UUIDField()
    version = serializers.IntegerField(help_text="The one that the endpoint was on.")
    reason = serializers.CharField()
    created_at = serializers.DateTimeField()


class Event(Output):
    id = serializers.UUIDField()
    merchant_id = serializers.CharField(help_text="Whose event it is.")
    type = serializers.CharField()
    test = serializers.BooleanField()
    subject = serializers.CharField(allow_null=True)
    payment_id = serializers.CharField(allow_null=True)
    order_id = serializers.CharField(allow_null=True)
    external_id = serializers.CharField(allow_null=True, help_text="Its id in an earlier system.")
    accepted_at = serializers.DateTimeField(help_text="What `since` and `until` compare with.")
    withdrawn_at = serializers.DateTimeField(
        allow_null=True, help_text="Set if the platform published it by mistake. Do not act on it."
    )
    payload = JsonObject(
        source="body",
        allow_null=True,
        help_text="The request's body, byte for byte, but for the `merchantid` that an endpoint "
        "with `children` also gets. Null if the platform has had it erased.",
    )
    payloads = serializers.DictField(
        source="bodies",
        child=JsonObject(),
        help_text="The body in each version that was published. `payload` is the lowest.",
    )
    misses = serializers.SerializerMethodField(
        help_text="The endpoints that lack it for want of a version."
    )

    @extend_schema_field(Miss(many=True))
    def get_misses(self, event: models.Event) -> object:
        """A child and its parent each see only their own endpoints."""
        reader = self.context.get("reader", event.merchant_id)
        own = [miss for miss in event.misses.all() if miss.endpoint.merchant_id == reader]
        return Miss(own, many=True).data


class StatusInAnyCase(serializers.ChoiceField):
    def to_internal_value(self, data: object) -> str:
        if (status := str(data).strip().upper()) in self.choices:
            return status
        raise Invalid(f"must be one of {', '.join(self.choices)}.", "status")


class DeliveryFilter(Period):
    event_id = Id(required=False)
    endpoint_id = Id(required=False)
    status = StatusInAnyCase(STATUSES, required=False)


class AttemptRange(Input):
    attempts_before = serializers.IntegerField(
        required=False,
        min_value=1,
        max_value=2**31 - 1,
        help_text="Only attempts with a lower `number`.",
    )


class Milliseconds(serializers.FloatField):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_null=True, **options)

    def to_representation(self, value: float) -> Any:
        return round(value, 3)


class Attempt(Output):
    number = serializers.IntegerField()
    probe = serializers.BooleanField(
        help_text="True if it was sent during a pause, and so is not one of the eight attempts."
    )
    refunded = serializers.BooleanField(
        help_text="True if it failed in an outage of ours, and so is not one of the eight attempts."
    )
    outcome = serializers.ChoiceField(OUTCOMES)
    status_code = serializers.IntegerField(allow_null=True)
    error = serializers.CharField(allow_null=True, help_text="What went wrong, and what to fix.")
    started_at = serializers.DateTimeField()
    duration_ms = serializers.IntegerField()
    dns_ms = Milliseconds(help_text="Null if the phase never finished.")
    connect_ms = Milliseconds(help_text="0 on a reused connection.")
    tls_ms = Milliseconds()
    first_byte_ms = Milliseconds()
    url = serializers.CharField()
    request_headers = serializers.DictField(source="sent_headers", child=serializers.CharField())
    response_headers = serializers.DictField(
        source="received_headers", child=serializers.CharField()
    )
    response_excerpt = serializers.CharField(help_text="The start of the body, as text.")


class Delivery(Output):
    id = serializers.UUIDField()
    event_id = serializers.UUIDField()
    event_merchant_id = serializers.CharField(
        allow_null=True,
        help_text="Whose event it is: the endpoint's merchant or, with `children`, a child. Null "
        "only while the event is being removed.",
    )
    endpoint_id = serializers.UUIDField()
    version = serializers.IntegerField(help_text="The payload version that it carries.")
    status = serializers.ChoiceField(STATUSES)
    reason = serializers.ChoiceField(
        models.Delivery.Reason.values, allow_null=True, help_text="Why it is dead or cancelled."
    )
    trigger = serializers.ChoiceField(
        models.Delivery.Trigger.values, help_text="What started its current schedule."
    )
    attempt_count = serializers.IntegerField()
    next_attempt_at = serializers.DateTimeField(allow_null=True)
    waiting_for = serializers.UUIDField(
        allow_null=True,
        help_text="At an ordered endpoint, the earlier delivery that has to settle first.",
    )
    held_by_platform = serializers.BooleanField(
        help_text="True while the platform is holding it. It uses up no attempt meanwhile, and "
        "there is nothing for you to do."
    )
    created_at = serializers.DateTimeField(help_text="What `since` and `until` compare with.")
    settled_at = serializers.DateTimeField(allow_null=True)


class DeliveryDetail(Delivery):
    payload = JsonObject(
        source="body",
        allow_null=True,
        help_text="The body of every attempt, byte for byte, unless a compatibility profile sends "
        "its `data` alone. Null if the platform has had it erased.",
    )
    attempts = serializers.SerializerMethodField(help_text="Oldest first.")

    @extend_schema_field(Attempt(many=True))
    def get_attempts(self, delivery: object) -> object:
        return Attempt(self.context["attempts"], many=True).data
