from django.db import models
from django.db.models import Q
from django.utils import timezone

from webhooks.inbound.models.late_exception import LateException
from webhooks.inbound.models.provider import Provider
from webhooks.models.encrypted import EncryptedBytes

# With a provider's name before it, an id must fit in an idempotency key.
MAX_EVENT_ID = 200


class Receipt(models.Model):
    """One authentic event. Its row is also the reservation that makes a repeat harmless."""

    class Signature(models.TextChoices):
        CURRENT = "current", "Valid, current key"
        RETIRING = "retiring", "Valid, retiring key"

    class Freshness(models.TextChoices):
        FRESH = "fresh"
        LATE = "late"

    class Outcome(models.TextChoices):
        HANDLED = "handled"
        ALREADY_DONE = "already_done", "Already done"
        IGNORED = "ignored"
        IN_REVIEW = "in_review", "In review"
        DECLINED = "declined", "Rejected in review"
        UNFIT = "unfit", "Did not fit"
        DISMISSED = "dismissed"
        # Not handled, and erased.
        DROPPED = "dropped"

    # These keep their body, so that staff can run them again.
    NOT_HANDLED = (Outcome.UNFIT, Outcome.IGNORED, Outcome.DISMISSED)
    # Every outcome that keeps its body.
    WITH_BODY = (*NOT_HANDLED, Outcome.IN_REVIEW)
    # These raise an alert, and are never pruned.
    WAITING_FOR_STAFF = (Outcome.UNFIT, Outcome.IN_REVIEW)

    provider = models.ForeignKey(Provider, models.PROTECT, related_name="receipts", db_index=False)
    event_id = models.CharField("provider's event id", max_length=MAX_EVENT_ID)
    event_type = models.CharField(max_length=255)
    test = models.BooleanField("test event", default=False, db_default=False)
    object_id = models.CharField(
        max_length=255, blank=True, help_text="What its rule acts on only once, if anything."
    )
    merchant = models.CharField(
        max_length=255, null=True, help_text="Whose data it holds, if we could tell."
    )
    body_sha256 = models.CharField("body's SHA-256", max_length=64)
    key_id = models.CharField(max_length=255)
    signature = models.CharField(max_length=16, choices=Signature)
    freshness = models.CharField(max_length=16, choices=Freshness)
    signed_at = models.DateTimeField()
    received_at = models.DateTimeField(default=timezone.now)
    outcome = models.CharField(max_length=16, choices=Outcome)
    detail = models.TextField(blank=True)
    published_as = models.UUIDField(null=True, help_text="The id of the event that it became.")
    exception = models.ForeignKey(LateException, models.PROTECT, null=True, related_name="+")
    body = EncryptedBytes(
        null=True,
        help_text="Kept only while it can still be run.",
        bound_to=("provider_id", "body_sha256"),
    )
    stored_body: bytes | None
    reviewed_by = models.CharField(max_length=255, blank=True)
    reviewed_at = models.DateTimeField(null=True)

    class Meta:
        permissions = (("review_receipt", "Can approve or reject a late delivery"),)
        constraints = (
            # The event id comes first, so that searching for one uses this index too.
            # A provider's test mode may give out the same ids as its live mode.
            models.UniqueConstraint(
                fields=["event_id", "provider", "test"], name="inbound_reservation"
            ),
        )
        indexes = (
            # Pruning, and one provider's ledger.
            models.Index(fields=["provider", "received_at"], name="inbound_receipt_age"),
            # The whole ledger, and each way to search it.
            models.Index(fields=["received_at"], name="inbound_receipt_time"),
            models.Index(fields=["body_sha256"], name="inbound_receipt_body"),
            models.Index(fields=["object_id"], name="inbound_receipt_object"),
            models.Index(fields=["key_id", "received_at"], name="inbound_receipt_key"),
            models.Index(fields=["outcome", "received_at"], name="inbound_receipt_outcome"),
            models.Index(
                fields=["received_at"],
                condition=Q(signature="retiring") | Q(freshness="late"),
                name="inbound_receipt_unusual",
            ),
            # Erasing old bodies.
            models.Index(
                fields=["received_at"], condition=Q(body__isnull=False), name="inbound_receipt_kept"
            ),
        )

    def __str__(self) -> str:
        return self.event_id

    @property
    def idempotency_key(self) -> str:
        prefix = "inbound-test" if self.test else "inbound"
        return f"{prefix}:{self.provider.name}:{self.event_id}"
