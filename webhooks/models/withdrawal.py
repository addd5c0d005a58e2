import uuid

from django.db import models

from merchants.models import Merchant
from webhooks.models.bulk_job import BulkJob


class Withdrawal(models.Model):
    """The platform takes back events that it should not have published.

    It covers either a range of time, which a type and a merchant can narrow, or a list of ids. Its
    job's `examined` is how many events it has withdrawn so far.
    """

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    job = models.OneToOneField(BulkJob, models.PROTECT, related_name="withdrawal")
    reason = models.TextField(help_text="Merchants never see it.")
    since = models.DateTimeField(null=True)
    until = models.DateTimeField(null=True)
    type = models.CharField(max_length=100, null=True)
    merchant = models.ForeignKey(Merchant, models.PROTECT, null=True, related_name="+")
    ids = models.JSONField(null=True)
    cancelled = models.BigIntegerField(default=0, help_text="The waiting deliveries that it ended.")
    created_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"Withdrawal of {self.created_at:%Y-%m-%d %H:%M:%S}"
