from django.db import models

from webhooks.models.endpoint import Endpoint


class Credential(models.Model):
    """A secret that a merchant gave us to present to its endpoint, encrypted."""

    class Kind(models.TextChoices):
        HEADERS = "headers"
        CLIENT_KEY = "client_key"
        CLIENT_SECRET = "client_secret"  # noqa: S105

    endpoint = models.ForeignKey(
        Endpoint, models.CASCADE, related_name="credentials", db_index=False
    )
    kind = models.CharField(max_length=16, choices=Kind)
    sealed = models.TextField()

    class Meta:
        constraints = (
            models.UniqueConstraint(fields=["endpoint", "kind"], name="one_credential_of_a_kind"),
        )

    def __str__(self) -> str:
        return f"{self.kind} of {self.endpoint_id}"
