from typing import TYPE_CHECKING

from django.db import models
from django.db.models import Q
from django.db.models.functions import Coalesce, Length, Lower

from merchants.models import Merchant
from merchants.models.exact_text import ExactText
from webhooks.contract.typed_input import MAX_TEXT
from webhooks.models.days import day_field
from webhooks.models.encrypted import EncryptedBody
from webhooks.models.references import unchecked

if TYPE_CHECKING:
    from webhooks.models.delivery import Delivery

MOST_DELIVERIES_SHOWN = 200
# The bytes of an event's or an `EventBody`'s body. Neither database reads a body to measure it.
BODY_SIZE = Coalesce("size", Length("body"))
REFERENCES = ("order_id", "payment_id", "subject")
# The position of an event that was withdrawn before any poll had numbered it. At 0, each poll would
# have to read past it.
NEVER_IN_FEED = -1


def _in_any_case(field: str) -> models.Index:
    """`history.references` words its queries to fit these."""
    present = Q(**{f"{field}__isnull": False})
    return models.Index(Lower(field), "accepted_at", condition=present, name=f"event_{field}")


class Event(models.Model):
    """An accepted event. Its body never changes, unless the platform has it erased."""

    id = models.UUIDField(primary_key=True)
    merchant = unchecked(Merchant, "events")
    # Its merchant's parent when it was published. See `unchecked` for why it has no constraint.
    parent = models.ForeignKey(
        Merchant,
        models.DO_NOTHING,
        null=True,
        related_name="+",
        db_constraint=False,
        db_index=False,
    )
    type = ExactText(max_length=100)
    version = models.PositiveSmallIntegerField(help_text="The lowest that was supplied.")
    accepted_at = models.DateTimeField()
    idempotency_key = ExactText(max_length=MAX_TEXT, null=True)
    subject = ExactText(max_length=MAX_TEXT, null=True)
    payment_id = ExactText(max_length=MAX_TEXT, null=True)
    order_id = ExactText(max_length=MAX_TEXT, null=True)
    # What the platform's old system calls it. A `Lookup` has it too, and is what searches read.
    external_id = ExactText(max_length=MAX_TEXT, null=True)
    test = models.BooleanField(db_default=False, help_text="Whether its body says so.")
    fanout = models.PositiveSmallIntegerField(help_text="How many deliveries publishing made.")
    # Bytes, because jsonb would reorder keys, respell numbers and refuse \u0000.
    body = EncryptedBody(bound_to=("id", "version"))
    stored_body: bytes
    size = models.IntegerField(null=True, help_text="Of its body. Null if that is not compressed.")
    exclusions = models.TextField(
        null=True, help_text="JSON: the predicate that kept it from an endpoint, by endpoint."
    )
    feed_position = models.BigIntegerField(db_default=0, help_text="0 until a poll numbers it.")
    traceparent = models.TextField(null=True, help_text="Of its span, if tracing was on.")
    withdrawn_at = models.DateTimeField(null=True)
    # No constraint or index: a withdrawal is never deleted, and finds its events by their times.
    withdrawal = models.ForeignKey(
        "Withdrawal",
        models.DO_NOTHING,
        null=True,
        related_name="+",
        db_constraint=False,
        db_index=False,
    )
    day = day_field()

    class Meta:
        indexes = (
            # A merchant's list, and recovery.
            models.Index(fields=["merchant", "accepted_at"], name="event_list"),
            # The same list for a type that is rare in it, which the usual one never is.
            models.Index(
                fields=["merchant", "type", "accepted_at"],
                condition=~Q(type="payment.captured"),
                name="event_list_by_type",
            ),
            # The feed, and the events that it has yet to number.
            models.Index(fields=["merchant", "feed_position", "accepted_at"], name="event_feed"),
            # A merchant's test events, which are rare among the others.
            models.Index(
                fields=["merchant", "accepted_at"], condition=Q(test=True), name="event_tests"
            ),
            # Retention, and the list of all events.
            models.Index(fields=["accepted_at"], name="event_age"),
            # Look-ups by merchants and support.
            *map(_in_any_case, REFERENCES),
        )

    def __str__(self) -> str:
        return f"{self.type} {self.id}"

    @property
    def latest_deliveries(self) -> "list[Delivery]":
        return list(self.deliveries.order_by("-id")[:MOST_DELIVERIES_SHOWN])

    @property
    def latest_to_each_endpoint(self) -> "list[Delivery]":
        """Lists need `prefetch_related("deliveries")`."""
        by_age = sorted(self.deliveries.all(), key=lambda delivery: delivery.id)
        return list({delivery.endpoint_id: delivery for delivery in by_age}.values())

    @property
    def erased(self) -> bool:
        return self.size == 0

    @property
    def bodies(self) -> dict[int, bytes]:
        """Each version that was supplied, lowest first. May raise `KeyUnavailable`."""
        if self.erased:
            return {}
        later = {row.version: bytes(row.body) for row in self.later_bodies.all()}
        return dict(sorted({self.version: bytes(self.body), **later}.items()))
