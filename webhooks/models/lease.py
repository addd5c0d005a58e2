from django.db import models


class Lease(models.Model):
    """The shards of endpoints that one dispatcher sends to. See `webhooks.dispatch.shards`."""

    token = models.UUIDField(primary_key=True)
    shards = models.JSONField(default=list)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"lease of {len(self.shards)} shards"
