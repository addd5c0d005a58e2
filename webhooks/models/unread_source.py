from django.db import models


class UnreadSource(models.Model):
    """A place that events are meant to reach us through, and that we are not reading."""

    class Kind(models.TextChoices):
        REDIS_LIST = "redis_list"
        KAFKA_TOPIC = "kafka_topic"
        OUTBOX = "outbox"

    kind = models.CharField(max_length=16, choices=Kind)
    name = models.CharField(max_length=300)
    reason = models.TextField()
    seen_at = models.DateTimeField()

    class Meta:
        constraints = (models.UniqueConstraint(fields=["kind", "name"], name="one_unread_source"),)

    def __str__(self) -> str:
        return f"{self.name}: {self.reason}"
