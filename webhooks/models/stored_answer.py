import uuid

from django.db import models
from django.utils import timezone


class StoredAnswer(models.Model):
    """The answer to an API call that had an `Idempotency-Key`, kept for the call's repeats."""

    id = models.CharField(
        primary_key=True, max_length=64, help_text="A hash of the key and of its scope."
    )
    fingerprint = models.CharField(max_length=64, help_text="A keyed hash of the request's body.")
    merchant = models.CharField(max_length=255, db_default="", help_text="Whose data it holds.")
    claim = models.UUIDField(default=uuid.uuid4, help_text="Tells the first call from its repeats.")
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    status = models.PositiveSmallIntegerField(null=True, help_text="Null while the call runs.")
    body = models.TextField(blank=True)
    sealed = models.TextField(blank=True, help_text="In place of `body`, if that holds a secret.")

    def __str__(self) -> str:
        return f"stored answer {self.id}"
