from django.db import models
from django.utils import timezone


class KeyPair(models.Model):
    """The service's X25519 key pair. Payload keys are stored encrypted under its public key.

    None is ever deleted: a transaction that is still open may have stored a key under it.
    """

    id = models.CharField(primary_key=True, max_length=32)
    public_key = models.BinaryField()
    sealed = models.TextField(help_text="The private key, kept as every other secret is.")
    created_at = models.DateTimeField(default=timezone.now)
    retired_at = models.DateTimeField(null=True, help_text="Set once it takes no new keys.")
    copied = models.BooleanField(
        default=False, help_text="It is another installation's, so we may have no key to it."
    )

    def __str__(self) -> str:
        return f"key pair {self.id}"


class PayloadKey(models.Model):
    """A key that one process made, to encrypt payloads with for a day.

    None is ever deleted. Only a read of the whole history could prove that no row names one, and
    they come to about 200 bytes a day for each process.
    """

    # Not unique, so that two transactions which both store a key never wait for each other.
    key_id = models.CharField(max_length=32, db_index=True)
    pair = models.ForeignKey(KeyPair, models.PROTECT, related_name="+", db_index=False)
    wrapped = models.BinaryField(help_text="The key, encrypted by HPKE.")
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"payload key {self.key_id}"
