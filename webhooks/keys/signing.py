"""Making and opening endpoints' signing secrets."""

import secrets

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from django.views.decorators.debug import sensitive_variables

from webhooks.contract import signatures
from webhooks.contract.signatures import SigningKey
from webhooks.keys import ring
from webhooks.keys.unavailable import KeyUnavailable
from webhooks.models import Endpoint, Secret


@sensitive_variables()
def new(endpoint: Endpoint, plain: str | None = None) -> tuple[Secret, SigningKey]:
    """An unsaved secret: a random one, or else the one that its merchant already has."""
    key = SigningKey(f"key_{secrets.token_hex(8)}", plain or signatures.new_secret())
    secret = Secret(id=key.id, endpoint=endpoint)
    _seal(secret, key.secret, with_key_pair=endpoint.ed25519)
    return secret, key


@sensitive_variables()
def add_key_pair(endpoint: Endpoint) -> None:
    """Give its current secret a key pair, unless that has one."""
    for secret in endpoint.secrets.filter(expires_at=None, public_key=""):
        _seal(secret, ring.unseal(secret.sealed, owner(secret)), with_key_pair=True)
        secret.save(update_fields=["sealed", "public_key"])


def keys_of(endpoint: Endpoint) -> tuple[SigningKey, ...]:
    """The current key, then the one that it is replacing."""
    stored = sorted(endpoint.secrets.all(), key=lambda secret: secret.expires_at is not None)
    if not stored:
        raise KeyUnavailable(f"endpoint {endpoint.id} has no secret.")
    return tuple(_open(secret, with_key_pair=endpoint.ed25519) for secret in stored)


def owner(secret: Secret) -> str:
    return f"endpoint {secret.endpoint_id} secret {secret.id}"


@sensitive_variables()
def _seal(secret: Secret, plain: str, *, with_key_pair: bool) -> None:
    if with_key_pair:
        # It is not derived from the secret, which the receiver has and could then sign with.
        private_key = Ed25519PrivateKey.generate()
        secret.public_key = signatures.public_key(private_key)
        plain += f"\n{private_key.private_bytes_raw().hex()}"
    secret.sealed = ring.seal(plain, owner(secret))


@sensitive_variables()
def _open(secret: Secret, *, with_key_pair: bool) -> SigningKey:
    plain, _, seed = ring.unseal(secret.sealed, owner(secret)).partition("\n")
    private_key = None
    if seed and with_key_pair:
        private_key = Ed25519PrivateKey.from_private_bytes(bytes.fromhex(seed))
    return SigningKey(secret.id, plain, secret.expires_at, private_key)
