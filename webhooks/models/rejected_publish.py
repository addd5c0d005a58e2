from typing import Self

from django.db import models
from django.utils import timezone

from webhooks.models.encrypted import EncryptedBytes, EncryptedText

# What its encrypted values are bound to. It has no id until they have been written.
_ROW = ("position", "digest")


class RejectedPublishes(models.QuerySet["RejectedPublish"]):
    def waiting(self) -> Self:
        """Those that still need a person: nobody has replayed or dismissed them."""
        return self.filter(replayed_at=None, dismissed_at=None)

    def settled(self) -> Self:
        return self.exclude(replayed_at=None, dismissed_at=None)


class RejectedPublish(models.Model):
    """A refused event from a task or Kafka. Its publisher cannot be told, so we keep it."""

    task_id = models.CharField(max_length=255)
    position = models.PositiveIntegerField(help_text="Its place in the batch, from 0.")
    digest = models.CharField(
        max_length=64,
        default="",
        db_default="",
        help_text="Of its content, since a publisher may give two tasks the same id.",
    )
    payload = EncryptedText(
        help_text="The event's arguments as JSON or, if there is no event, the message's body.",
        bound_to=_ROW,
    )
    has_event = models.BooleanField(
        db_default=True, help_text="False if no event could be read, so none can be replayed."
    )
    message = EncryptedBytes(
        bound_to=_ROW,
        null=True,
        help_text="The bytes from the queue, if the message itself was at fault. "
        "Of a batch, only the first event holds them.",
    )
    reason = models.TextField()
    # Read from the payload, for lists and search. Any may be empty.
    merchant = models.CharField(max_length=255, db_default="", db_index=True)
    type = models.CharField(max_length=255, db_default="")
    order_id = models.CharField(max_length=255, db_default="", db_index=True)
    payment_id = models.CharField(max_length=255, db_default="", db_index=True)
    subject = models.CharField(max_length=255, db_default="", db_index=True)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    replayed_at = models.DateTimeField(null=True)
    replayed_as = models.UUIDField(null=True, help_text="The id of the event that it became.")
    dismissed_at = models.DateTimeField(null=True)
    announced = models.BooleanField(db_default=False, help_text="To the platform's endpoints.")

    objects = RejectedPublishes.as_manager()

    class Meta:
        verbose_name_plural = "rejected publishes"
        constraints = (
            models.UniqueConstraint(fields=["task_id", "position", "digest"], name="rejected_once"),
        )
        indexes = (
            models.Index(fields=["id"], condition=models.Q(announced=False), name="rejected_new"),
        )

    def __str__(self) -> str:
        return f"{self.task_id}[{self.position}]"
