from django.db import models
from django.db.models import Q
from django.utils import timezone

from merchants.models import Merchant


class Notice(models.Model):
    """An email, stored with the change that it reports and retried until a server takes it."""

    class Outcome(models.TextChoices):
        SENT = "sent"
        PARTLY_SENT = "partly_sent", "Sent to some"
        NO_ADDRESS = "no_address", "Went to nobody"
        NO_MAIL_SERVER = "no_mail_server", "Not emailed"

    key = models.CharField(max_length=400, unique=True, help_text="What it is about, once.")
    merchant = models.ForeignKey(
        Merchant, models.PROTECT, null=True, related_name="notices", help_text="None for operators."
    )
    subject = models.TextField()
    body = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)
    due_at = models.DateTimeField(default=timezone.now)
    sent_at = models.DateTimeField(
        null=True, help_text="When we were done with it. `outcome` says whether anyone got it."
    )
    # It is blank while the email waits, and on emails from before outcomes were recorded.
    outcome = models.CharField(
        max_length=16, choices=Outcome, blank=True, default="", db_default=""
    )
    sent_to = models.JSONField(
        default=list, db_default=[], help_text="The addresses for which a mail server took it."
    )
    tries = models.PositiveIntegerField(default=0)
    last_error = models.TextField(blank=True)

    class Meta:
        indexes = (models.Index(fields=["due_at"], condition=Q(sent_at=None), name="notice_due"),)

    def __str__(self) -> str:
        return self.subject
