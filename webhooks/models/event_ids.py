from django.db import models


class IdSalt(models.Model):
    """The one random value that event ids are derived under. A migration stores it.

    It is not encrypted, so that publishing needs no key service, and it never changes, so that
    every backup has the same one. It signs nothing: it only keeps others from guessing ids.
    """

    value = models.BinaryField()

    def __str__(self) -> str:
        return "The salt of event ids"


class EventKey(models.Model):
    """An idempotency key that has been used. See `webhooks.history.event_keys`.

    It is a table of its own because keys must be unique across the days' partitions.
    """

    id = models.UUIDField(primary_key=True, help_text="Derived from the merchant, type and key.")
    event_id = models.UUIDField(null=True, help_text="Null if it is the same as `id`.")
    used_on = models.DateField(db_index=True)

    def __str__(self) -> str:
        return str(self.id)
