from rest_framework import serializers

from webhooks.api.serializers.base import Id, Input, Line, Output
from webhooks.api.serializers.endpoints import STATUSES
from webhooks.api.serializers.history import Attempt


class NewSample(Input):
    event_type = Line(help_text="A type in the catalogue.")
    version = serializers.IntegerField(
        required=False, help_text="Any version, a draft too. Default: the endpoint's own."
    )


class Sample(Output):
    ok = serializers.BooleanField(help_text="Whether the endpoint answered 2xx.")
    attempt = Attempt(source="*")


class NewVerification(Input):
    endpoint_id = Id(
        required=False,
        help_text="Optional if you have one endpoint, or one that is suspended or paused.",
    )


class Verification(Output):
    ok = serializers.BooleanField(source="attempt.ok", help_text="Whether it answered 2xx.")
    status = serializers.ChoiceField(STATUSES, help_text="The endpoint's status now.")
    released = serializers.IntegerField(help_text="Held deliveries that will now go out.")
    dead = serializers.IntegerField(
        source="missed.count", help_text="Events that we gave up on. They need `recover`."
    )
    dead_since = serializers.DateTimeField(
        source="missed.since", allow_null=True, help_text="The `since` to recover them with."
    )
    attempt = Attempt()
