from django.core.serializers.json import DjangoJSONEncoder
from django.db import models
from django.utils import timezone

from merchants.models.merchant import Merchant


class AuditEntry(models.Model):
    """Who changed what, and when."""

    class ActorKind(models.TextChoices):
        MERCHANT = "merchant"
        PLATFORM = "platform"
        STAFF = "staff"
        SYSTEM = "system"

    created_at = models.DateTimeField(default=timezone.now)
    actor_kind = models.CharField(max_length=16, choices=ActorKind)
    actor = models.TextField()
    action = models.CharField(max_length=64)
    merchant = models.ForeignKey(Merchant, models.PROTECT, null=True, related_name="+")
    target = models.CharField(max_length=255, help_text="The id of the record that changed.")
    detail = models.JSONField(default=dict, encoder=DjangoJSONEncoder)

    class Meta:
        verbose_name_plural = "audit log"
        indexes = (
            # One record's history of changes.
            models.Index(fields=["target", "id"], name="audit_history"),
            models.Index(fields=["created_at"], name="audit_time"),
        )

    def __str__(self) -> str:
        return f"{self.action} by {self.actor}"
