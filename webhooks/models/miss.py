from django.db import models

from webhooks.models.days import day_field
from webhooks.models.endpoint import Endpoint
from webhooks.models.event import Event
from webhooks.models.references import unchecked


class Miss(models.Model):
    """An endpoint got no delivery of an event, because the publisher left its version out.

    The row goes when the endpoint gets a delivery after all, or with the event.
    """

    pk = models.CompositePrimaryKey("event", "endpoint")
    # No constraint: it is written and pruned with its event, and checking slows every pruning.
    event = models.ForeignKey(
        Event, models.CASCADE, related_name="misses", db_index=False, db_constraint=False
    )
    endpoint = unchecked(Endpoint, "misses")
    type = models.CharField(max_length=100)
    version = models.PositiveSmallIntegerField(help_text="The one that the endpoint was on.")
    created_at = models.DateTimeField()
    envelope = models.BinaryField(
        null=True,
        help_text="The event's body without its data, so that no key is needed to add one.",
    )
    day = day_field()

    class Meta:
        verbose_name_plural = "misses"
        indexes = (models.Index(fields=["endpoint", "created_at"], name="miss_by_endpoint"),)

    def __str__(self) -> str:
        return f"{self.event_id} at {self.endpoint_id}"

    @property
    def reason(self) -> str:
        return (
            f"The platform did not supply version {self.version} of {self.type}, which the "
            "endpoint was on, or a lower one that it could be sent. The event goes out if the "
            "platform publishes it again with that version."
        )
