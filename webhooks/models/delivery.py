import random
from datetime import datetime, timedelta
from typing import ClassVar, Self
from uuid import UUID

from django.db import models
from django.db.models import Exists, OuterRef, Q, Subquery
from django.db.models.lookups import IsNull
from django.utils import timezone

from merchants.models.exact_text import ExactText
from webhooks.models.endpoint import Endpoint
from webhooks.models.event import Event
from webhooks.models.references import unchecked

# A delivery that came due this recently goes ahead of its endpoint's backlog. It is longer than
# one attempt (5 s), so a slot always comes free while a new event is still fresh.
FRESH = timedelta(seconds=6)


def behind_fresh_events(now: datetime) -> datetime:
    """The due time of bulk work, which is to go out now but delay no new event."""
    return now - FRESH


def new_id(created_at: datetime) -> UUID:
    """A UUIDv7, so that new rows land at the end of each index and sort by age."""
    milliseconds, fraction = divmod(int(created_at.timestamp() * 4_096_000), 4096)
    return UUID(int=milliseconds << 80 | 7 << 76 | fraction << 64 | 2 << 62 | _random_bits(62))


_random_bits = random.getrandbits  # Ids are not secrets, and the module reseeds after a fork.


class DeliveryQuerySet(models.QuerySet["Delivery"]):
    def unreplayed(self) -> Self:
        """Dead letters that nobody has replayed, at endpoints that still exist.

        A replay is any later delivery of the same event to the same endpoint. If that died too, it
        is the one that counts.
        """
        later = Delivery.objects.filter(
            event=OuterRef("event"), endpoint=OuterRef("endpoint"), id__gt=OuterRef("id")
        )
        return self.filter(~Exists(later), status="DEAD", endpoint__deleted_at=None)


class Delivery(models.Model):
    """One event on its way to one endpoint. Pending rows are the queue."""

    class Status(models.TextChoices):
        PENDING = "PENDING"
        HELD = "HELD"
        DELIVERED = "DELIVERED"
        DEAD = "DEAD"
        CANCELLED = "CANCELLED"

    class Trigger(models.TextChoices):
        PUBLISH = "publish"
        RELEASE = "release", "Released after a hold"
        REDELIVERY = "redelivery"
        RECOVERY = "recovery"

    class Reason(models.TextChoices):
        """Why a delivery is dead or cancelled."""

        FINAL_STATUS = "final_status"
        OUT_OF_ATTEMPTS = "out_of_attempts"
        HELD_TOO_LONG = "held_too_long"
        ENDPOINT_DELETED = "endpoint_deleted"
        FILTERED = "filtered"

    id = models.UUIDField(primary_key=True)
    # No constraint: it is written with its event, or by a replay long before that is pruned.
    event = models.ForeignKey(
        Event, models.CASCADE, related_name="deliveries", db_constraint=False, db_index=False
    )
    endpoint = unchecked(Endpoint, "deliveries")
    version = models.PositiveSmallIntegerField()
    status = ExactText(max_length=12, choices=Status)
    trigger = models.CharField(
        max_length=12, choices=Trigger, help_text="What started the current schedule."
    )
    created_at = models.DateTimeField()
    settled_at = models.DateTimeField(null=True)
    reason = models.CharField(max_length=16, choices=Reason, null=True)
    due_at = models.DateTimeField("next attempt", null=True)
    # No index may mention these two, or each claim would have to update every index.
    claim = models.BigIntegerField(null=True)
    claimed_until = models.DateTimeField(null=True)
    attempt_count = models.PositiveIntegerField(db_default=0)
    # These two describe the current schedule, and start again after a hold.
    failures = models.PositiveSmallIntegerField(db_default=0)
    first_attempt_at = models.DateTimeField(null=True)
    # The event's type, while it is held because a sunset left a filter unable to judge it.
    unfiltered_type = models.CharField(max_length=100, null=True)

    objects: ClassVar = DeliveryQuerySet.as_manager()

    class Meta:
        verbose_name_plural = "deliveries"
        constraints = (
            models.CheckConstraint(
                condition=Q(status="PENDING", due_at__isnull=False)
                | (~Q(status="PENDING") & Q(due_at=None)),
                name="due_only_while_pending",
            ),
        )
        # The first two conditions are worded so that neither's query can use the other's index.
        # Their statistics are always stale, and the wrong choice reads the whole backlog.
        indexes = (
            # Each endpoint's own queue, for claims: one backlog is never in another's way.
            models.Index(
                fields=["endpoint", "due_at", "id"],
                condition=Q(due_at__isnull=False),
                name="delivery_queue",
            ),
            # An event's deliveries, and whether one endpoint has had it.
            models.Index(fields=["event", "endpoint"], name="delivery_of_event"),
            # Finding out which endpoints have new work.
            models.Index(
                fields=["created_at"],
                condition=Q(status="PENDING", attempt_count=0, trigger="publish"),
                name="delivery_unsent",
            ),
            # The delivery log under any filter, holding, releasing and backlog counts.
            models.Index(fields=["endpoint", "status", "created_at", "id"], name="delivery_log"),
            # Dead letters and held deliveries across all merchants.
            models.Index(
                fields=["status", "id"],
                condition=Q(status="HELD") | Q(status="DEAD"),
                name="delivery_stuck",
            ),
        )

    def __str__(self) -> str:
        return str(self.id)

    @property
    def in_flight(self) -> bool:
        return self.claimed_until is not None and self.claimed_until > timezone.now()

    @property
    def body(self) -> bytes:
        return self.event.bodies[self.version]


def has_deliveries(status: str, **conditions: object) -> IsNull:
    """A condition on endpoints that costs one index probe each.

    Not `Exists`: when one endpoint has most of the rows, PostgreSQL expects an early match and
    reads the whole table for each of the others. The order leaves it only `delivery_log`.
    """
    own = Delivery.objects.filter(endpoint=OuterRef("id"), status=status, **conditions)
    return IsNull(Subquery(own.order_by("created_at").values("created_at")[:1]), False)


_WAITING = {
    Endpoint.Status.ACTIVE.value: Delivery.Status.PENDING.value,
    Endpoint.Status.DELETED.value: Delivery.Status.CANCELLED.value,
}


def waiting_status(endpoint_status: str) -> str:
    """The status of a delivery that has yet to be sent to an endpoint in this state."""
    return _WAITING.get(endpoint_status) or Delivery.Status.HELD.value
