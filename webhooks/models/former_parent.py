from django.db import models
from django.utils import timezone

from merchants.models import Merchant


class FormerParent(models.Model):
    """A merchant has left a parent. What was waiting for that parent has to be cancelled."""

    child = models.ForeignKey(Merchant, models.PROTECT, related_name="+", db_index=False)
    parent = models.ForeignKey(Merchant, models.PROTECT, related_name="+")
    left_at = models.DateTimeField(default=timezone.now)
    cleared_at = models.DateTimeField(null=True, help_text="Set once nothing is left waiting.")

    def __str__(self) -> str:
        return f"{self.child_id} left {self.parent_id}"
