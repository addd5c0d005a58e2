from datetime import timedelta
from typing import ClassVar, Self

from django.db import models
from django.db.models import Q
from django.utils import timezone

from webhooks.models.endpoint import Endpoint

# Room for a token, the request and its recording. A verify that has taken longer has died.
LONGEST_TRIAL = timedelta(seconds=30)


class EndpointStateQuerySet(models.QuerySet["EndpointState"]):
    def paused(self) -> Self:
        """Leaves out endpoints that were disabled, suspended or deleted during their pause."""
        return self.filter(paused_since__isnull=False, endpoint__status=Endpoint.Status.ACTIVE)

    def start_afresh(self) -> None:
        """Forget these endpoints' failures, which also ends a pause."""
        self.update(
            failing_since=None,
            paused_since=None,
            unanswered_since=None,
            resumed_at=timezone.now(),
            next_send_at=0,
            tls_check_at=None,
        )


class EndpointState(models.Model):
    """What its answers have shown about an endpoint. Publishers never read or lock it."""

    endpoint = models.OneToOneField(
        Endpoint, models.CASCADE, primary_key=True, related_name="state"
    )
    next_send_at = models.FloatField(
        default=0, help_text="When its next probe or its `Retry-After` is due, in Unix seconds."
    )
    failing_since = models.DateTimeField(
        null=True, help_text="The first failure since the last success or reactivation."
    )
    paused_since = models.DateTimeField(null=True)
    resumed_at = models.DateTimeField(null=True, help_text="When its last pause or hold ended.")
    unanswered_since = models.DateTimeField(
        null=True, help_text="The first request that got no answer since the last one that did."
    )
    last_unanswered_at = models.DateTimeField(null=True)
    trial_started_at = models.DateTimeField(
        null=True, help_text="Set while a verify is sending one of its held deliveries."
    )
    tls_check_at = models.DateTimeField(
        null=True, help_text="When we next look whether it has left TLS 1.2, after its time on it."
    )
    last_dead_at = models.DateTimeField(null=True)
    # What the platform was last told of it, and how many of its deliveries have died since.
    announced = models.CharField(max_length=24, default="ACTIVE", db_default="ACTIVE")
    unannounced_deaths = models.PositiveIntegerField(default=0, db_default=0)

    objects: ClassVar = EndpointStateQuerySet.as_manager()

    class Meta:
        indexes = (
            # Which of a batch's endpoints have a run of failures for a success to end.
            models.Index(
                fields=["endpoint"],
                condition=Q(failing_since__isnull=False) | Q(unanswered_since__isnull=False),
                name="state_failing",
            ),
        )

    def __str__(self) -> str:
        return f"state of {self.endpoint_id}"

    @property
    def trial_is_running(self) -> bool:
        started_at = self.trial_started_at
        return started_at is not None and timezone.now() - started_at < LONGEST_TRIAL
