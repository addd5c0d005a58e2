from django.db import models
from django.db.models import Q
from django.utils import timezone

from webhooks.inbound.models.receipt import Receipt
from webhooks.models.encrypted import EncryptedText


class Forward(models.Model):
    """A Celery message, committed with its receipt and handed to the broker afterwards."""

    receipt = models.OneToOneField(Receipt, models.CASCADE, primary_key=True)
    task = models.CharField(max_length=255)
    queue = models.CharField(max_length=255)
    body = EncryptedText(bound_to=("receipt_id",))
    due_at = models.DateTimeField(default=timezone.now)
    sent_at = models.DateTimeField(null=True)

    class Meta:
        indexes = (
            # What the relay has still to send.
            models.Index(fields=["due_at"], condition=Q(sent_at=None), name="inbound_forward_due"),
            # Pruning.
            models.Index(fields=["sent_at"], name="inbound_forward_sent"),
        )

    def __str__(self) -> str:
        return f"{self.task} on {self.queue}"
