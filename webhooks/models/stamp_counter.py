from django.db import models


class StampCounter(models.Model):
    """On SQLite, the one row that stands in for transaction ids. See `deliveries.stamps`."""

    value = models.BigIntegerField()

    def __str__(self) -> str:
        return f"stamp {self.value}"
