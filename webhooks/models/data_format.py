from django.db import models


class DataFormat(models.Model):
    """The format in force, in a database that has been upgraded. See `webhooks.formats`."""

    number = models.PositiveSmallIntegerField()

    def __str__(self) -> str:
        return f"format {self.number}"
