from collections.abc import Mapping
from typing import Any

from rest_framework import serializers

from webhooks import models
from webhooks.api.serializers.base import Input, JsonObject, Line, Moment, Output
from webhooks.catalogue.editing import DATES, MAX_DESCRIPTION, MOST_LOOKUP_FIELDS

STATUSES = models.EventType.Status.values
_SCHEMA = "The JSON Schema of `data`."


class _Document(JsonObject):
    def to_internal_value(self, data: Any) -> Any:
        """Returned unchanged, because DRF's own check cannot handle the Decimals in it."""
        return data


class NewVersion(Input):
    schema = _Document(help_text=f"{_SCHEMA} It can refer only to parts of itself.")
    example = _Document(help_text="It must fit the schema. Samples are made from it.")
    description = Line(MAX_DESCRIPTION)
    live = serializers.BooleanField(
        required=False, help_text="Default: true for a new type, and false for a later version."
    )
    lookup_fields = serializers.ListField(
        child=Line(),
        required=False,
        help_text=f"Up to {MOST_LOOKUP_FIELDS} fields to find events by. Left out, they stay.",
    )
    replace = serializers.BooleanField(
        required=False, help_text="Allow any change to a live version that was never published."
    )
    deprecated_at = Moment(
        required=False, allow_null=True, help_text="Left out, it stays. Null clears it."
    )
    sunset_at = Moment(
        required=False,
        allow_null=True,
        help_text="When its endpoints are moved: by default, 180 days or more after deprecation.",
    )

    @classmethod
    def read(cls, given: Mapping[str, Any], noun: str, *, partial: bool = False) -> dict[str, Any]:
        cleared = {name: None for name in DATES if name in given and given[name] is None}
        return super().read(given, noun) | cleared


class Change(Output):
    field = serializers.CharField()
    what = serializers.CharField()
    breaking = serializers.BooleanField()


class EventTypeVersion(Output):
    version = serializers.IntegerField(source="kind.version")
    status = serializers.ChoiceField(STATUSES, source="kind.status")
    live = serializers.BooleanField(source="kind.live", help_text="False while it is a draft.")
    deprecated_at = serializers.DateTimeField(source="kind.deprecated_at", allow_null=True)
    sunset_at = serializers.DateTimeField(source="kind.sunset_at", allow_null=True)
    description = serializers.CharField(source="kind.description")
    schema = JsonObject(source="kind.schema", help_text=_SCHEMA)
    example = JsonObject(source="kind.example")
    lookup_fields = serializers.ListField(
        source="kind.lookup_fields", child=serializers.CharField()
    )
    changes = Change(many=True, help_text="From the version before it.")


class EventType(EventTypeVersion):
    """A type as its first version describes it, and all of its versions."""

    type = serializers.CharField()
    versions = EventTypeVersion(many=True)
