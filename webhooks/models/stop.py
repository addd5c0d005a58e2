import uuid
from datetime import datetime
from typing import ClassVar, Self

from django.db import models
from django.db.models import Q
from django.db.models.expressions import Combinable
from django.utils import timezone

from merchants.models import PLATFORM, Merchant
from merchants.models.exact_text import ExactText
from webhooks.models.endpoint import Endpoint

# The longest reason, in characters.
MAX_REASON = 1000


class StopQuerySet(models.QuerySet["Stop"]):
    def in_force(self) -> Self:
        return self.filter(lifted_at=None)

    def in_force_after(self, moment: datetime) -> Self:
        return self.exclude(lifted_at__lte=moment)

    def at(self, merchant_id: str | Combinable) -> Self:
        """Those that cover some or all of this merchant's events."""
        return self.filter(Q(merchant=None) | Q(merchant=merchant_id))

    def at_endpoint(self, endpoint: Endpoint) -> Self:
        """Those that cover some or all of the events that it gets."""
        owner = endpoint.merchant_id
        if not endpoint.children:
            return self.at(owner)
        if owner == PLATFORM:
            return self.all()
        return self.filter(Q(merchant=None) | Q(merchant=owner) | Q(merchant__parent=owner))

    def covering(self, event_type: str | Combinable, merchant_id: str | Combinable) -> Self:
        return self.at(merchant_id).filter(Q(type=None) | Q(type=event_type))


class Stop(models.Model):
    """The platform's order to send none of some events for now. See `deliveries.stops`."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    type = ExactText(max_length=100, null=True, help_text="Null for every type.")
    merchant = models.ForeignKey(
        Merchant, models.PROTECT, null=True, related_name="+", help_text="Null for every merchant."
    )
    reason = models.TextField(help_text="Merchants never see it.")
    priority = models.SmallIntegerField(help_text="That of the deliveries that wait for it.")
    created_by = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)
    lifted_by = models.TextField(null=True)
    lifted_at = models.DateTimeField(null=True)

    objects: ClassVar = StopQuerySet.as_manager()

    class Meta:
        constraints = (
            # It also finds the stops in force, however many have been lifted.
            models.UniqueConstraint(
                fields=["priority"], condition=Q(lifted_at=None), name="stop_in_force"
            ),
        )

    def __str__(self) -> str:
        return f"Stop on {self.scope}"

    @property
    def scope(self) -> str:
        if self.merchant_id is None:
            return f"{self.type} for all merchants" if self.type else "all events"
        return f"{self.type or 'all events'} for {self.merchant_id}"

    def covers(self, event_type: str, merchant_id: str) -> bool:
        return self.type in (None, event_type) and self.merchant_id in (None, merchant_id)
