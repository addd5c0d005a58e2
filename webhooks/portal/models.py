import uuid

from django.contrib.auth.models import User
from django.db import models

from merchants.models import ApiKey, Merchant


class Visit(models.Model):
    """A link to the portal and, once it is opened, its session. Only their hashes are kept."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    merchant = models.ForeignKey(Merchant, models.CASCADE, related_name="+")
    key = models.ForeignKey(
        ApiKey, models.CASCADE, null=True, related_name="+", help_text="What asked for the link."
    )
    # No constraint: the last release's `web` knows nothing of it, and could not delete a user.
    made_by = models.ForeignKey(
        User,
        models.CASCADE,
        null=True,
        related_name="+",
        db_constraint=False,
        db_index=False,
        help_text="The member of staff who made the link in admin.",
    )
    user = models.CharField(max_length=255, blank=True)
    read_only = models.BooleanField(default=False, db_default=False)
    return_url = models.TextField(blank=True, default="", db_default="")
    # Opening the link swaps the first for the second.
    link_digest = models.CharField(max_length=64, null=True, unique=True)
    session_digest = models.CharField(max_length=64, null=True, unique=True)
    expires_at = models.DateTimeField(db_index=True)

    # Whether it has neither expired nor lost its key or maker. `visits.opened_with` sets this.
    is_open: bool

    def __str__(self) -> str:
        name = f"portal visit {self.id.hex[:8]}"
        return f"{self.user} ({name})" if self.user else name
