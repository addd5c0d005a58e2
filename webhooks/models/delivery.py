import random
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import cached_property
from typing import ClassVar, Self
from uuid import UUID

from django.db import models
from django.db.models import Exists, OuterRef, Q, Subquery
from django.db.models.lookups import IsNull
from django.utils import timezone

from merchants.models.exact_text import ExactText
from webhooks.contract import merchantid
from webhooks.contract.typed_input import MAX_TEXT
from webhooks.models.compression import CompressedBytes
from webhooks.models.days import day_field, days_of
from webhooks.models.endpoint import Endpoint
from webhooks.models.event import Event
from webhooks.models.references import unchecked
from webhooks.models.stop import Stop

# The statuses of the rows that PostgreSQL keeps in the queue's partition. A query that names them
# reads no history.
QUEUED = ("PENDING", "HELD")


def new_id(created_at: datetime) -> UUID:
    """A UUIDv7, so that new rows land at the end of each index and sort by age."""
    milliseconds, fraction = divmod(int(created_at.timestamp() * 4_096_000), 4096)
    return UUID(int=milliseconds << 80 | 7 << 76 | fraction << 64 | 2 << 62 | _random_bits(62))


_random_bits = random.getrandbits  # Ids are not secrets, and the module reseeds after a fork.


class DeliveryQuerySet(models.QuerySet["Delivery"]):
    def queued(self) -> Self:
        return self.filter(status__in=QUEUED)

    def by_ids(self, ids: Iterable[object]) -> Self:
        """The order leaves the planner only the primary key. See `sql.planner`."""
        return self.filter(id__in=ids).order_by("id")

    def of(self, events: Sequence[Event]) -> Self:
        return self.filter(event__in=events, day__in=days_of(events))

    def not_stopped(self) -> Self:
        """Less those that a stop covers."""
        own = Event.objects.filter(id=OuterRef("event"), day=OuterRef("day"))
        return self.exclude(Exists(_stopped(own)))

    def unreplayed(self) -> Self:
        """Dead letters that nobody has replayed, less those of deleted endpoints and withdrawals.

        A replay is any later delivery of the same event to the same endpoint. If that died too, it
        is the one that counts.
        """
        # Not a join, for which PostgreSQL might read every event to find the withdrawn ones.
        event = Event.objects.filter(id=OuterRef("event"), day=OuterRef("day"))
        standing = IsNull(Subquery(event.values("withdrawn_at")[:1]), True)
        unmarked = self.filter(status="DEAD", replayed=False, endpoint__deleted_at=None)
        return unmarked.filter(~has_successor(), standing)


class Delivery(models.Model):
    """One event on its way to one endpoint.

    Pending and held rows are the queue. PostgreSQL keeps them in a partition of their own, and
    moves each into its day's partition when it settles.
    """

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

    class Priority(models.IntegerChoices):
        NEW = 0
        RETRY = 1
        # Recovered, released after a hold, or due again after a pause.
        BACKLOG = 2
        # Not sent until the deliveries before it have settled. See `deliveries.ordering`.
        BLOCKED = 3
        # Each higher number belongs to a stop. See `deliveries.stops`.

    class Reason(models.TextChoices):
        """Why a delivery is dead or cancelled."""

        FINAL_STATUS = "final_status"
        OUT_OF_ATTEMPTS = "out_of_attempts"
        HELD_TOO_LONG = "held_too_long"
        ENDPOINT_DELETED = "endpoint_deleted"
        FILTERED = "filtered"
        ERASED = "erased"
        WITHDRAWN = "withdrawn"
        COPIED = "copied"
        PARENT_CHANGED = "parent_changed"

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
    priority = models.SmallIntegerField(choices=Priority, db_default=0)
    # The transaction that last made it due. See `deliveries.stamps`.
    stamp = models.BigIntegerField(null=True)
    attempt_count = models.PositiveIntegerField(db_default=0)
    # These two describe the current schedule, and start again after a hold.
    failures = models.PositiveSmallIntegerField(db_default=0)
    first_attempt_at = models.DateTimeField(null=True)
    # The event's type, while it is held because a sunset left a filter unable to judge it.
    unfiltered_type = models.CharField(max_length=100, null=True)
    # At an ordered endpoint: the event's subject or payment, and its place among those of that key.
    order_key = ExactText(max_length=MAX_TEXT, null=True)
    position = models.BigIntegerField(null=True)
    # Its only attempt, if that succeeded. See `deliveries.first_success`.
    first_success = CompressedBytes(null=True)  # type: ignore[misc]
    # Set on a dead letter that is known to have been replayed. See `history.replay_marks`.
    replayed = models.BooleanField(db_default=False)
    day = day_field()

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
        # The queue's conditions are worded so that no query can use another's index. Their
        # statistics are always stale, and the wrong choice reads the whole backlog.
        indexes = (
            # Each endpoint's own queues, for catching up: one backlog is never in another's way.
            models.Index(
                fields=["endpoint", "priority", "due_at", "id"],
                condition=Q(due_at__isnull=False),
                name="delivery_queue",
            ),
            # Which delivery is first in line for an order key.
            models.Index(
                fields=["endpoint", "order_key", "position", "id"],
                condition=Q(order_key__isnull=False, settled_at=None),
                name="delivery_order",
            ),
            # An event's deliveries, and whether one endpoint has had it.
            models.Index(fields=["event", "endpoint"], name="delivery_of_event"),
            # What has been made due since a dispatcher last looked.
            models.Index(
                fields=["stamp"],
                condition=Q(stamp__isnull=False, due_at__isnull=False),
                name="delivery_stamp",
            ),
            # The delivery log under any filter, holding, releasing and backlog counts.
            models.Index(fields=["endpoint", "status", "created_at", "id"], name="delivery_log"),
            # Dead letters and held deliveries across all merchants.
            models.Index(
                fields=["status", "id"],
                condition=Q(status="HELD") | Q(status="DEAD"),
                name="delivery_stuck",
            ),
            # The deliveries behind the front page's figure, however long ago they were queued.
            models.Index(
                fields=["settled_at"], condition=Q(status="DELIVERED"), name="delivery_delivered_at"
            ),
        )

    def __str__(self) -> str:
        return str(self.id)

    @property
    def is_due(self) -> bool:
        """Only its dispatcher knows whether it is being sent, or still waits for room."""
        return self.due_at is not None and self.due_at <= timezone.now()

    @cached_property
    def waiting_for(self) -> UUID | None:
        """At an ordered endpoint, the earlier delivery that has to be delivered or die first."""
        if self.order_key is None or self.settled_at or not self.endpoint.ordered:
            return None
        first = in_order(self.endpoint_id, self.order_key).values_list("id", flat=True).first()
        return None if first == self.id else first

    @cached_property
    def successor(self) -> "Delivery | None":
        """If it is a dead letter that has been replayed, the latest delivery in its place."""
        if self.status != self.Status.DEAD:
            return None
        same = Delivery.objects.filter(event=self.event_id, endpoint=self.endpoint_id)
        return same.filter(id__gt=self.id, day__in=days_of([self])).order_by("id").last()

    @property
    def blocked(self) -> bool:
        """Whether its dispatcher has found it `waiting_for` another. This costs no query."""
        return self.status == self.Status.PENDING and self.priority == self.Priority.BLOCKED

    @property
    def set_aside(self) -> bool:
        """Whether it is in a stop's queue. That stop may have been lifted since."""
        return self.status == self.Status.PENDING and self.priority > self.Priority.BLOCKED

    @cached_property
    def held_by_platform(self) -> bool:
        """Whether a stop covers it. Lists need `with_stops`."""
        return self.status in QUEUED and self.event_id in _stopped_events([self])

    @property
    def next_attempt_at(self) -> datetime | None:
        return None if self.held_by_platform or self.waiting_for else self.due_at

    @property
    def body(self) -> bytes:
        """Empty if the event has been erased."""
        body = self.event.bodies.get(self.version, b"")
        named = body and self.endpoint.children
        return merchantid.added_to(body, self.event.merchant_id) if named else body

    @cached_property
    def event_merchant_id(self) -> str | None:
        """Lists need `with_event_merchants`, which gives None for an event that is just gone."""
        return self.event.merchant_id


def with_event_merchants(deliveries: Sequence[Delivery]) -> Sequence[Delivery]:
    """Fill in `event_merchant_id` for all of them with one statement."""
    ids = [delivery.event_id for delivery in deliveries]
    events = Event.objects.filter(id__in=ids, day__in=days_of(deliveries))
    merchants = dict(events.values_list("id", "merchant"))
    for delivery in deliveries:
        delivery.event_merchant_id = merchants.get(delivery.event_id)
    return deliveries


def has_successor() -> Exists:
    """A condition on deliveries: there is a later one of the same event to the same endpoint."""
    return Exists(
        Delivery.objects.filter(
            event=OuterRef("event"),
            day=OuterRef("day"),
            endpoint=OuterRef("endpoint"),
            id__gt=OuterRef("id"),
        )
    )


def with_stops(deliveries: Sequence[Delivery]) -> Sequence[Delivery]:
    """Fill in `held_by_platform` for all of them with one statement."""
    queued = [delivery for delivery in deliveries if delivery.status in QUEUED]
    stopped = _stopped_events(queued)
    for delivery in queued:
        delivery.held_by_platform = delivery.event_id in stopped
    return deliveries


def _stopped_events(deliveries: Sequence[Delivery]) -> set[UUID]:
    ids = [delivery.event_id for delivery in deliveries]
    events = Event.objects.filter(id__in=ids, day__in=days_of(deliveries))
    return set(_stopped(events).values_list("id", flat=True))


def _stopped(events: models.QuerySet[Event]) -> models.QuerySet[Event]:
    covering = Stop.objects.in_force().covering(OuterRef("type"), OuterRef("merchant"))
    return events.filter(Exists(covering))


def in_order(endpoint: UUID | OuterRef, order_key: str | OuterRef) -> DeliveryQuerySet:
    """The queued deliveries of one order key, in the order in which they must arrive."""
    same = Delivery.objects.queued().filter(endpoint=endpoint, order_key=order_key, settled_at=None)
    return same.order_by("position", "id")


def has_deliveries(status: str, **conditions: object) -> IsNull:
    """A condition on endpoints that costs one index probe each.

    Not `Exists`: when one endpoint has most of the rows, PostgreSQL expects an early match and
    reads the whole table for each of the others. Use it inside `sql.indexed_read`, where the order
    leaves the planner only `delivery_log`. Otherwise, if its statistics show nothing held, it reads
    all held deliveries for each endpoint.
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
