from django.db import models


class Heartbeat(models.Model):
    """When one process last showed that it is doing its job."""

    role = models.CharField(max_length=16)
    process = models.CharField(max_length=300, help_text="Its host name and process id.")
    seen_at = models.DateTimeField()
    own_time = models.DateTimeField(null=True, help_text="What its own clock said at `seen_at`.")
    lag = models.BigIntegerField(db_default=0, help_text="Kafka records that it has yet to accept.")
    stopped = models.BooleanField(db_default=False, help_text="Whether it has ended in good order.")

    class Meta:
        constraints = (models.UniqueConstraint(fields=["role", "process"], name="one_heartbeat"),)

    def __str__(self) -> str:
        return f"{self.role} {self.process}"
