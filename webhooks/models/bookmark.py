from django.db import models


class Bookmark(models.Model):
    """How far a recurring job has got. Whoever has the row locked is doing that job."""

    job = models.CharField(primary_key=True, max_length=32)
    position = models.DateTimeField(null=True)
    page = models.BigIntegerField(null=True, help_text="For a job that reads a whole table.")
    started_at = models.DateTimeField(null=True, help_text="When it last began a round.")

    def __str__(self) -> str:
        return self.job
