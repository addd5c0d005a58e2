from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from webhooks.api.serializers.base import Input, Output
from webhooks.contract import predicates
from webhooks.subscriptions import stored_events

MOST_TRIED = 250


class Predicate(Output):
    field = serializers.CharField(
        help_text="A path in `data`, such as `metadata.channel` or `items[].sku`. A key that holds "
        'a dot or a bracket is quoted, as in `metadata["shop.channel"]`.'
    )
    op = serializers.ChoiceField(list(predicates.OPERATORS))
    value = serializers.JSONField(
        required=False, help_text="A list for `in` and `not_in`; none for `present` and `absent`."
    )
    type = serializers.CharField(
        required=False, help_text="A type or family to judge. Default: all that have the field."
    )


@extend_schema_field(Predicate(many=True))
class Filters(serializers.Field[Any, Any, Any, Any]):
    """Passed on unchecked. `content_filters` checks them, for the API and the portal alike."""

    def to_internal_value(self, data: object) -> object:
        return data

    def to_representation(self, value: list[dict[str, Any]]) -> object:
        # In the documented order, which PostgreSQL does not keep.
        return [predicates.Predicate(**stored).stored() for stored in value]


@extend_schema_field({"type": "object", "additionalProperties": {"type": "integer"}})
class Pins(serializers.DictField):
    pass


class NewFilterTrial(Input):
    filters = Filters(required=False, help_text="Default: the endpoint's own. Nothing is saved.")
    limit = serializers.IntegerField(
        required=False,
        min_value=1,
        max_value=MOST_TRIED,
        help_text=f"How many recent events to try. Default: {stored_events.TRIED_BY_DEFAULT}.",
    )


class Verdict(Output):
    event_id = serializers.UUIDField(source="event.id")
    type = serializers.CharField(source="event.type")
    accepted_at = serializers.DateTimeField(source="event.accepted_at")
    version = serializers.IntegerField(
        allow_null=True, help_text="Null if the event has no version that is low enough."
    )
    passes = serializers.BooleanField()
    excluded_by = serializers.CharField(
        allow_null=True, help_text="The first predicate that does not hold, in words."
    )


class FilterTrial(Output):
    tried = serializers.IntegerField()
    passed = serializers.IntegerField()
    results = Verdict(many=True, help_text="Newest first.")
