from django.db import models


class Lease(models.Model):
    """The shards of endpoints that one dispatcher sends to. See `webhooks.dispatch.lease`."""

    token = models.UUIDField(primary_key=True)
    shards = models.JSONField(default=list)
    hosts = models.JSONField(null=True, help_text="Those at which it is catching up.")
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"lease of {len(self.shards)} shards"
