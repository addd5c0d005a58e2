"""These only document the routes. `publishing.validation` checks events, many times faster."""

from rest_framework import serializers

from webhooks.api.serializers.base import Input, JsonObject, Line, Moment, Output
from webhooks.api.serializers.problem import EventError
from webhooks.publishing import MAX_BATCH_EVENTS


class NewEvent(Input):
    merchant = Line(help_text="The merchant's id.")
    type = Line(help_text="A type in the catalogue.")
    idempotency_key = Line(
        required=False,
        help_text="Makes a retry safe. Unique per merchant and type, so name the occurrence, such "
        "as the capture or the failed attempt. A payment's id will not do: it can fail twice.",
    )
    id = serializers.UUIDField(
        required=False, help_text="Your own id for it, unique across merchants. Default: ours."
    )
    external_id = Line(
        required=False,
        help_text="The id that your old system gave it, in ASCII with no spaces. A compatibility "
        "profile sends and signs it in place of `id`.",
    )
    test = serializers.BooleanField(
        required=False, help_text="If true, only endpoints whose `mode` is `test` get it."
    )
    subject = Line(required=False, help_text="What the event is about. Merchants filter on it.")
    time = Moment(required=False, help_text="When it happened. By default, now.")
    data = JsonObject(  # type: ignore[assignment]
        required=False,
        help_text="The type's first version. It must fit the schema, and is sent with its digits "
        "and key order.",
    )
    versions = serializers.DictField(
        child=JsonObject(),
        required=False,
        help_text='In place of `data`, the data in several versions: `{"1": {…}, "2": {…}}`.',
    )


class NewEvents(Input):
    events = serializers.ListField(child=NewEvent(), max_length=MAX_BATCH_EVENTS)
    partial = serializers.BooleanField(  # type: ignore[assignment]
        required=False, help_text="Accept the good events even if others are refused."
    )


class Receipt(Output):
    id = serializers.UUIDField()
    deliveries = serializers.IntegerField(help_text="How many endpoints will get it.")


class BatchResult(Output):
    """A receipt or, in a partial batch, an error."""

    id = serializers.UUIDField(required=False)
    deliveries = serializers.IntegerField(required=False)
    error = EventError(required=False)


class Receipts(Output):
    results = BatchResult(many=True, help_text="In the order of the events.")
