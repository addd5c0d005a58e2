from datetime import datetime, timedelta

from django.db import models

from merchants.models.exact_text import ExactText
from webhooks.models.endpoint import Endpoint
from webhooks.models.references import unchecked

PERIOD_MINUTES = 5
PERIOD = timedelta(minutes=PERIOD_MINUTES)
DURATION_BOUNDS_MS = (10, 25, 50, 100, 250, 500, 1000, 2500, 5000)


def period_of(moment: datetime) -> datetime:
    minute = moment.minute - moment.minute % PERIOD_MINUTES
    return moment.replace(minute=minute, second=0, microsecond=0)


class AttemptCount(models.Model):
    """The roll-up behind an endpoint's statistics, written with the attempts that it counts."""

    endpoint = unchecked(Endpoint, "attempt_counts")
    period = models.DateTimeField(db_index=True)
    outcome = ExactText(max_length=16)
    within_ms = models.PositiveSmallIntegerField(help_text="The upper bound of their duration.")
    count = models.BigIntegerField()
    last_at = models.DateTimeField(null=True, help_text="When the latest of them ended.")

    class Meta:
        constraints = (
            models.UniqueConstraint(
                fields=["endpoint", "period", "outcome", "within_ms"], name="attempt_count_cell"
            ),
        )

    def __str__(self) -> str:
        return f"{self.count} {self.outcome} at {self.period}"
