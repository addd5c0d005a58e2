import uuid

from django.db import models


class Installation(models.Model):
    """The one row that says whose database this is. See `webhooks.adoption.public_url`."""

    id = models.PositiveSmallIntegerField(primary_key=True, default=1)
    public_url = models.TextField(blank=True, help_text="Blank until it is released under one.")
    identity = models.UUIDField(
        default=uuid.uuid4, help_text="It outlasts a move or a restore. A copy gets a new one."
    )
    copied = models.BooleanField(db_default=False, help_text="Whether it was adopted as a copy.")

    def __str__(self) -> str:
        return self.public_url or "an installation with no public URL"
