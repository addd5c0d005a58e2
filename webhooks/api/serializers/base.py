"""The kinds of field that every route shares."""

from collections.abc import Mapping
from datetime import date, datetime
from typing import Any
from uuid import UUID

import msgspec
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from webhooks.contract import typed_input
from webhooks.contract.refusals import Invalid
from webhooks.endpoints import options as endpoint_options
from webhooks.models import Endpoint


class Output(serializers.Serializer[Any]):
    """What a route returns."""


class Input(serializers.Serializer[Any]):
    """What a route takes. A misspelt name is refused, since ignoring it would change the call."""

    @classmethod
    def read(cls, given: Mapping[str, Any], noun: str, *, partial: bool = False) -> dict[str, Any]:
        serializer = cls(partial=partial)
        for name in given:
            if name not in serializer.fields:
                known = ", ".join(serializer.fields) or "none"
                raise Invalid(f"is not a {noun} of this route, which takes {known}.", name[:100])
        # Many clients write an optional field that was never set as null.
        stated = {name: value for name, value in given.items() if partial or value is not None}
        try:
            return dict(serializer.run_validation(stated))
        except serializers.ValidationError as error:
            field, reasons = next(iter(serializers.as_serializer_error(error).items()))
            raise Invalid(_first(reasons), field) from None


def _first(reasons: Any) -> str:
    if isinstance(reasons, str):
        return str(reasons).removeprefix("This field ")
    return _first(next(iter(reasons.values() if isinstance(reasons, dict) else reasons)))


class Line(serializers.CharField):
    """One line of text."""

    def __init__(self, max_length: int = typed_input.MAX_TEXT, **options: Any) -> None:
        self.limit = max_length
        super().__init__(max_length=max_length, **options)

    def to_internal_value(self, data: object) -> str:
        return typed_input.line(data, self.field_name or self.parent.field_name or "", self.limit)


class Moment(serializers.DateTimeField):
    """A date or time. At the `end` of a range, a bare date includes that day."""

    def __init__(self, *, end: bool = False, **options: Any) -> None:
        self.end = end
        super().__init__(**options)

    def to_internal_value(self, value: object) -> datetime:
        return typed_input.moment(value, self.field_name or "", end=self.end)


class Day(serializers.DateField):
    def to_internal_value(self, value: object) -> date:
        return typed_input.day(value, self.field_name or "")


class Mode(serializers.ChoiceField):
    def __init__(self, **options: Any) -> None:
        super().__init__(Endpoint.Mode.values, required=False, **options)

    def to_internal_value(self, data: object) -> str:
        return endpoint_options.mode(data)


class Id(serializers.UUIDField):
    def to_internal_value(self, data: object) -> UUID:
        return typed_input.uuid(data, self.field_name or self.parent.field_name or "")


@extend_schema_field({"type": "object", "additionalProperties": True})
class JsonObject(serializers.JSONField):
    """Stored JSON text goes out untouched, so it keeps its digits and key order."""

    def to_representation(self, value: Any) -> Any:
        if isinstance(value, bytes | memoryview):
            return msgspec.Raw(bytes(value) or b"null")
        return value
