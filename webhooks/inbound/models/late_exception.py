from django.db import models
from django.utils import timezone

from webhooks.inbound.models.provider import Provider


class LateException(models.Model):
    """A time-limited exception: late deliveries with a valid signature wait for review."""

    provider = models.ForeignKey(Provider, models.PROTECT, related_name="late_exceptions")
    event_type = models.CharField(max_length=255, help_text="One type, as the provider spells it.")
    compensating_control = models.TextField(
        help_text="What a reviewer checks before approving, since freshness proves nothing here."
    )
    risk_owner = models.CharField(max_length=255, help_text="Who accepts the risk.")
    remediation_owner = models.CharField(max_length=255, help_text="Who will end the lateness.")
    created_at = models.DateTimeField(default=timezone.now, editable=False)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"Late {self.event_type} from {self.provider}"

    @property
    def in_force(self) -> bool:
        return self.expires_at > timezone.now()
