from django.db import models
from django.db.models import Q
from django.utils import timezone

from webhooks.models.endpoint import Endpoint


class Secret(models.Model):
    """An endpoint's signing secret, encrypted. Its id is the public key id."""

    id = models.CharField(primary_key=True, max_length=32)
    endpoint = models.ForeignKey(Endpoint, models.CASCADE, related_name="secrets")
    # If it has an Ed25519 key pair, the private key is a second line in the sealed text.
    sealed = models.TextField()
    public_key = models.CharField(max_length=64, blank=True, default="", db_default="")
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(null=True, help_text="Set once it has been replaced.")

    class Meta:
        constraints = (
            models.UniqueConstraint(
                fields=["endpoint"], condition=Q(expires_at=None), name="one_current_secret"
            ),
        )

    def __str__(self) -> str:
        return self.id
