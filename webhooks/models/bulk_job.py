from django.db import models
from django.db.models import Q
from django.utils import timezone

from merchants.models import Merchant
from webhooks.models.endpoint import Endpoint


class BulkJob(models.Model):
    """Work that staff or a merchant asked for, and that is too long for a web request."""

    class Kind(models.TextChoices):
        DEAD_LETTERS = "dead_letters", "Replay dead letters"
        REJECTED_PUBLISHES = "rejected_publishes", "Replay rejected publishes"
        RECOVERY = "recovery", "Recover missed events"
        VERIFICATION = "verification", "Verify endpoints"
        RECEIPTS = "receipts", "Run inbound events again"
        ERASURE = "erasure", "Erase a merchant's data"
        WITHDRAWAL = "withdrawal", "Withdraw events"

    class Status(models.TextChoices):
        WAITING = "WAITING"
        RUNNING = "RUNNING"
        FINISHED = "FINISHED"
        STOPPED = "STOPPED"
        FAILED = "FAILED"

    kind = models.CharField(max_length=24, choices=Kind)
    selection = models.JSONField()
    requested_by = models.TextField()
    # Both are set only on a job that one merchant's API shows. It never shows `id`, which would
    # tell one merchant how many jobs the others run.
    merchant = models.ForeignKey(Merchant, models.CASCADE, null=True, related_name="+")
    public_id = models.UUIDField(null=True, unique=True)
    status = models.CharField(max_length=12, choices=Status, default=Status.WAITING)
    total = models.BigIntegerField(null=True, help_text="How many rows it has to look at.")
    examined = models.BigIntegerField(default=0)
    sent = models.BigIntegerField(default=0)
    withdrawn = models.BigIntegerField(
        default=0, db_default=0, help_text="How many it skipped because of a withdrawal."
    )
    cursor = models.TextField(blank=True, help_text="The last row that it has dealt with.")
    turn = models.BigIntegerField(default=0, db_default=0, help_text="The lowest goes next.")
    leased_until = models.DateTimeField(null=True, help_text="Set while a worker takes a step.")
    error = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        # The jobs that workers still have to run.
        indexes = (models.Index(fields=["id"], condition=Q(finished_at=None), name="job_open"),)

    def __str__(self) -> str:
        return f"{self.get_kind_display()}, job {self.id}"

    @property
    def can_be_stopped(self) -> bool:
        """Half an erasure or half a withdrawal would pass for a whole one."""
        return self.kind not in (self.Kind.ERASURE, self.Kind.WITHDRAWAL)

    @property
    def skipped(self) -> int:
        return self.examined - self.sent


class JobPing(models.Model):
    """One of the endpoints that a job verifies, and what came of it."""

    class Result(models.TextChoices):
        WAITING = "WAITING", "Not pinged"
        ANSWERED = "ANSWERED"
        FAILED = "FAILED"
        SKIPPED = "SKIPPED"

    job = models.ForeignKey(BulkJob, models.CASCADE, related_name="pings")
    endpoint = models.ForeignKey(Endpoint, models.CASCADE, related_name="+")
    result = models.CharField(max_length=12, choices=Result, default=Result.WAITING)
    error = models.TextField(blank=True)
    released = models.BigIntegerField(default=0, help_text="How many held deliveries it let go.")

    def __str__(self) -> str:
        return f"ping of {self.endpoint_id} by job {self.job_id}"
