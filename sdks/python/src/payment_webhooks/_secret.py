"""Signing secrets and their expiry."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

from payment_webhooks import _public_key
from payment_webhooks.errors import InvalidSecretError


@dataclass(frozen=True)
class Secret:
    """A whole `whsec_…` secret or `whpk_…` public key. It verifies nothing from `expires_at` on."""

    value: str = field(repr=False)
    expires_at: datetime | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.value, str) or not self.value.strip():
            raise InvalidSecretError("A secret is empty or not text. Is its variable set?")
        if "," in self.value:
            raise InvalidSecretError("A secret contains a comma. Pass several secrets as a list.")
        if self.is_public and not _public_key.FORM.fullmatch(self.value.strip()):
            raise InvalidSecretError("A public key is not whole. Copy the endpoint's public_key.")
        if self.expires_at is not None and (
            not isinstance(self.expires_at, datetime) or self.expires_at.utcoffset() is None
        ):
            raise InvalidSecretError("A secret's expires_at must be a datetime with a time zone.")

    @property
    def is_public(self) -> bool:
        """Anyone can know a public key, so it must never be taken for the key of an HMAC."""
        return self.value.strip().startswith(_public_key.PREFIX)


Secrets = str | Secret | Iterable[str | Secret]


def read_secrets(secrets: Secrets) -> list[Secret]:
    given = secrets if isinstance(secrets, Iterable) and not isinstance(secrets, str) else [secrets]
    found = [one if isinstance(one, Secret) else Secret(one) for one in given]
    if not found:
        raise InvalidSecretError("The list of secrets is empty.")
    return found


def unexpired(secrets: list[Secret], now: float) -> list[Secret]:
    live = [one for one in secrets if one.expires_at is None or now < one.expires_at.timestamp()]
    if not live:
        raise InvalidSecretError("Every secret has expired. Add the endpoint's current secret.")
    return live
