from django.db import models


class IdSalt(models.Model):
    """The one random value that event ids are derived under. A migration stores it.

    It is not encrypted, so that publishing needs no key service, and it never changes, so that
    every backup has the same one. It signs nothing: it only keeps others from guessing ids.
    """

    value = models.BinaryField()

    def __str__(self) -> str:
        return "The salt of event ids"


class SpentId(models.Model):
    """The id of a pruned event that had an idempotency key. Receivers may still remember it."""

    id = models.UUIDField(primary_key=True)
    pruned_at = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return str(self.id)
