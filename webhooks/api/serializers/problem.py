from rest_framework import serializers

from webhooks.api.serializers.base import Output


class EventError(Output):
    """Why one event of a batch was refused."""

    status = serializers.IntegerField(help_text="What it would have got by itself.")
    field = serializers.CharField()
    detail = serializers.CharField()


class Problem(Output):
    """An RFC 9457 problem document."""

    type = serializers.CharField()
    title = serializers.CharField()
    status = serializers.IntegerField()
    detail = serializers.CharField(help_text="What is wrong, and how to put it right.")
    field = serializers.CharField(
        required=False, help_text="The input at fault, such as `events[3].data.amount`."
    )
    errors = EventError(  # type: ignore[assignment]
        many=True, required=False, help_text="For a batch, each event that was refused."
    )
