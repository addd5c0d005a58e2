from django.db import models

LATENCY_BOUNDS_SECONDS = (0.05, 0.1, 0.25, 0.5, 1, 5, 15, 60, 300, 3600, float("inf"))


class Tally(models.Model):
    """A count for the whole service in one minute or, after a day, one hour."""

    class Metric(models.TextChoices):
        ACCEPTED = "accepted"
        SUSPENSIONS = "suspensions"
        WITHDRAWN_EVENTS = "withdrawn_events"
        # The waiting deliveries that withdrawals cancelled.
        WITHDRAWN_DELIVERIES = "withdrawn_deliveries"
        # Labelled with the outcome.
        ATTEMPTS = "attempts"
        # Labelled with the status that a delivery ended in.
        SETTLED = "settled"
        # From publishing, labelled with a latency bound. Holds and replays are left out.
        FIRST_ATTEMPT_LATENCY = "first_attempt_latency"
        DELIVERY_LATENCY = "delivery_latency"
        # Deliveries made in a lower version than their endpoint's, labelled with that: "TYPE vN".
        VERSION_NOT_SUPPLIED = "version_not_supplied"
        # Endpoints that got no delivery, since no version was low enough. Labelled likewise.
        VERSION_MISSED = "version_missed"
        # Attempts that the database refused, and that were stored with less detail.
        REDUCED_ATTEMPTS = "reduced_attempts"
        # Queues whose work a dispatcher found only in its audit.
        UNANNOUNCED = "unannounced"
        # Labelled with the provider and, after a space, the outcome or the reason.
        INBOUND_ACCEPTED = "inbound_accepted"
        INBOUND_REJECTED = "inbound_rejected"
        # Labelled with the provider.
        INBOUND_UNKNOWN_VERSION = "inbound_unknown_version"

    minute = models.DateTimeField()
    metric = models.CharField(max_length=40)
    label = models.CharField(max_length=100)
    count = models.BigIntegerField()
    total = models.FloatField(help_text="The sum of the values counted, if they have one.")

    class Meta:
        verbose_name_plural = "tallies"
        constraints = (
            models.UniqueConstraint(fields=["metric", "minute", "label"], name="tally_cell"),
        )

    def __str__(self) -> str:
        return f"{self.metric} {self.label} at {self.minute}"
