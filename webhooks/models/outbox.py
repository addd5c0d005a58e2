from django.db import models


class Outbox(models.Model):
    """Who reads one publisher's outbox table, and how far they have got."""

    name = models.TextField(primary_key=True, help_text="Its server and database.")
    reader = models.CharField(max_length=300, blank=True, help_text="The process with the lease.")
    renewed_at = models.DateTimeField(help_text="When the lease was last taken or renewed.")
    read_until = models.DateTimeField(help_text="No row was seen to be waiting since before this.")

    class Meta:
        verbose_name_plural = "outboxes"

    def __str__(self) -> str:
        return self.name
