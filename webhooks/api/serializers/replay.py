from rest_framework import serializers

from webhooks import models
from webhooks.api.serializers.base import Id, Input, Line, Moment, Output

_WITHDRAWN = "How many events it has skipped because the platform has withdrawn them."


class NewRedelivery(Input):
    endpoint_id = Id(required=False, help_text="Default: every endpoint that subscribes to it.")


class Redelivery(Output):
    delivery_ids = serializers.ListField(child=serializers.UUIDField())


class NewRecovery(Input):
    since = Moment(help_text="At most 30 days ago. UTC unless it has an offset.")
    until = Moment(end=True, required=False, help_text="A bare date includes that day.")
    type = Line(required=False)


class Job(Output):
    id = serializers.UUIDField(source="public_id")
    status = serializers.ChoiceField(models.BulkJob.Status.values)
    total = serializers.IntegerField(
        allow_null=True, help_text="The events in its range. Null until they are counted."
    )
    examined = serializers.IntegerField(help_text="How many of them it has looked at.")
    deliveries = serializers.IntegerField(source="sent", help_text="How many it has made so far.")
    withdrawn = serializers.IntegerField(help_text=_WITHDRAWN)
    error = serializers.SerializerMethodField(help_text="Why it failed.")
    created_at = serializers.DateTimeField()
    finished_at = serializers.DateTimeField(
        allow_null=True, help_text="Set once it has finished, failed or been stopped by support."
    )

    def get_error(self, job: models.BulkJob) -> str | None:
        return job.error or None


class Recovery(Output):
    deliveries = serializers.IntegerField(help_text="How many have been made so far.")
    withdrawn = serializers.IntegerField(required=False, help_text=f"{_WITHDRAWN} Absent if none.")
    job = Job(required=False, help_text="Only if the range has more than 10,000 events.")
