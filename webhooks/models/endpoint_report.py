from django.db import models

from webhooks.models.endpoint import Endpoint
from webhooks.models.references import unchecked


class EndpointReport(models.Model):
    """What a merchant was last told about one kind of trouble at one endpoint."""

    class Kind(models.TextChoices):
        DEAD_LETTERS = "dead_letters"
        FAILING = "failing"
        BACKLOG = "backlog"
        TLS_1_2 = "tls_1_2", "TLS 1.2"

    endpoint = unchecked(Endpoint, "reports")
    kind = models.CharField(max_length=16, choices=Kind)
    trouble_at = models.DateTimeField(
        null=True, help_text="The time of the latest trouble that was reported or passed over."
    )
    emailed_at = models.DateTimeField(null=True)
    emails = models.PositiveIntegerField(
        default=0, help_text="How many in a row, with no long gap."
    )

    class Meta:
        constraints = (models.UniqueConstraint(fields=["endpoint", "kind"], name="one_report"),)

    def __str__(self) -> str:
        return f"{self.kind} at {self.endpoint_id}"
