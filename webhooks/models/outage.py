from datetime import datetime
from typing import ClassVar

from django.db import models
from django.db.models import Q


class OutageQuerySet(models.QuerySet["Outage"]):
    def current(self) -> "Outage | None":
        return self.filter(ended_at=None).first()


class Outage(models.Model):
    """A time when so many merchants did not answer that the fault must have been ours."""

    started_at = models.DateTimeField(help_text="Unanswered requests count from here on as ours.")
    detected_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)
    merchants = models.PositiveIntegerField(help_text="How many were silent when it was detected.")
    refunded = models.BooleanField(
        db_default=False, help_text="It has ended, and all of its attempts have been given back."
    )

    objects: ClassVar = OutageQuerySet.as_manager()

    class Meta:
        constraints = (
            models.UniqueConstraint(
                models.ExpressionWrapper(Q(ended_at=None), models.BooleanField()),
                condition=Q(ended_at=None),
                name="one_outage_at_a_time",
            ),
        )

    def __str__(self) -> str:
        return f"outage detected at {self.detected_at}"

    def covers(self, request_started_at: datetime) -> bool:
        """A request that was already waiting when the outage ended still belongs to it."""
        return self.ended_at is None or request_started_at <= self.ended_at
