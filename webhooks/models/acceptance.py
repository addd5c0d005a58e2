from django.db import models


class Acceptance(models.Model):
    """How many events one transaction accepted, kept until a job adds it to the tallies.

    A publisher may keep its transaction open for long, so it must not lock a shared count.
    """

    count = models.PositiveIntegerField()

    def __str__(self) -> str:
        return f"{self.count} accepted"
