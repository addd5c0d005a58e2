from django.db import models

from webhooks.models.days import day_field
from webhooks.models.encrypted import EncryptedBody
from webhooks.models.event import Event


class EventBody(models.Model):
    """A further version of an event. The lowest of its first publish is in its own row."""

    pk = models.CompositePrimaryKey("event", "version")
    # No constraint: it is written and pruned with its event, and checking slows every pruning.
    event = models.ForeignKey(
        Event, models.CASCADE, related_name="later_bodies", db_index=False, db_constraint=False
    )
    version = models.PositiveSmallIntegerField()
    body = EncryptedBody(bound_to=("event_id", "version"))
    stored_body: bytes
    size = models.IntegerField(null=True, help_text="Of its body. Null if that is not compressed.")
    day = day_field()

    class Meta:
        verbose_name_plural = "event bodies"

    def __str__(self) -> str:
        return f"{self.event_id} v{self.version}"
