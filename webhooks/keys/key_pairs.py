"""The service's key pair, which lets a process store a new payload key with no key service.

Wrapping is HPKE (RFC 9180) and needs only the public key. The private key is sealed like any other
secret, so it is all that `reencrypt` has to move for the whole history.
"""

import secrets

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from django.db import transaction
from django.utils import timezone
from django.views.decorators.debug import sensitive_variables

from webhooks import formats
from webhooks.keys import ring
from webhooks.keys.unavailable import KeyUnavailable
from webhooks.models import KeyPair, PayloadKey

_SUITE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_256_GCM)


def current() -> KeyPair | None:
    """Two processes may each have made one. They agree on this one, as `writing_state.sql` does."""
    return KeyPair.objects.filter(retired_at=None).order_by("created_at", "id").first()


def ensure() -> None:
    """Make the first pair while the key service is at hand, so that publishing never has to."""
    if current() is None and formats.in_force() == formats.NEWEST:
        create()


def check() -> None:
    """Raise `KeyUnavailable` unless each of this installation's private keys can be opened."""
    for pair in KeyPair.objects.filter(copied=False):
        ring.unseal(pair.sealed, str(pair))


@sensitive_variables()
def create() -> KeyPair:
    private_key = X25519PrivateKey.generate()
    pair = KeyPair(id=secrets.token_hex(6), public_key=private_key.public_key().public_bytes_raw())
    pair.sealed = ring.seal(private_key.private_bytes_raw().hex(), str(pair))
    pair.save(force_insert=True)
    return pair


@transaction.atomic
def replace() -> None:
    """Every process takes a new payload key at its next write, under a new pair."""
    KeyPair.objects.exclude(id=create().id).filter(retired_at=None).update(
        retired_at=timezone.now()
    )


def leave_to_the_original() -> None:
    """A database's copy gets a pair of its own, and may have no key to those it came with."""
    KeyPair.objects.filter(retired_at=None).update(retired_at=timezone.now())
    for pair in KeyPair.objects.all():
        if not ring.holds(ring.label_of(pair.sealed)):
            KeyPair.objects.filter(id=pair.id).update(copied=True)


@sensitive_variables()
def wrap(key: bytes, key_id: str, pair: KeyPair) -> bytes:
    public_key = X25519PublicKey.from_public_bytes(bytes(pair.public_key))
    return _SUITE.encrypt(key, public_key, info=key_id.encode())


@sensitive_variables()
def unwrap(row: PayloadKey) -> bytes:
    private_bytes = bytes.fromhex(ring.unseal(row.pair.sealed, str(row.pair)))
    private_key = X25519PrivateKey.from_private_bytes(private_bytes)
    try:
        return _SUITE.decrypt(bytes(row.wrapped), private_key, info=row.key_id.encode())
    except InvalidTag:
        raise KeyUnavailable(f"{row} was altered.") from None
