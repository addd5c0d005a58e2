from datetime import datetime
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from webhooks.api.paging import Paging
from webhooks.api.serializers.base import Input, JsonObject, Line, Mode, Output
from webhooks.contract import typed_input
from webhooks.contract.refusals import Invalid

NOW = "now"


@extend_schema_field(str)
class Start(serializers.Field[Any, Any, Any, Any]):
    def to_internal_value(self, data: str) -> datetime | str:
        return NOW if data.strip().lower() == NOW else typed_input.moment(data, "since")


@extend_schema_field(str)
class Pins(serializers.Field[Any, Any, Any, Any]):
    def to_internal_value(self, data: str) -> dict[str, int]:
        pins = [pin.split(":") for pin in data.split(",") if pin.strip()]
        if any(len(pin) != 2 for pin in pins):
            raise Invalid("must be like payment.captured:2,payment.failed:2.", "versions")
        return {name.strip(): typed_input.version(number, "versions") for name, number in pins}


class FeedQuery(Paging):
    # Not blank: a variable that was never set must not quietly start the feed again.
    cursor = Line(2048, required=False, help_text="The `cursor` of the last answer.")
    since = Start(
        required=False,
        help_text="Where a first call starts: a time, or `now`. Default: the oldest event kept.",
    )
    versions = Pins(
        required=False,
        help_text="Such as `payment.captured:2,payment.failed:2`, on every call. Default: each "
        "type's oldest live version.",
    )
    mode = Mode(help_text="`test` gives the test events in place of the live ones. On every call.")

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if "cursor" in attrs and "since" in attrs:
            raise Invalid("is for the first call only. The cursor remembers it.", "since")
        return attrs


class FeedEntry(Output):
    id = serializers.UUIDField()
    type = serializers.CharField()
    version = serializers.IntegerField()
    test = serializers.BooleanField(
        help_text="True for a sample, and in test mode. It is no real payment."
    )
    accepted_at = serializers.DateTimeField()
    payload = JsonObject(source="body", help_text="The body that an endpoint gets, byte for byte.")


class FeedPage(Output):
    results = FeedEntry(many=True, help_text="Roughly oldest first.")
    cursor = serializers.CharField(help_text="Store it once these are handled, even if none came.")
    more = serializers.BooleanField(help_text="Whether to call again at once.")


class NewFeedSample(Input):
    event_type = Line(help_text="A type in the catalogue.")
    version = serializers.IntegerField(
        required=False, help_text="Any version, a draft too. Default: the oldest that is live."
    )
