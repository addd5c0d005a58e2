"""Making and opening endpoints' signing secrets."""

import secrets
import time

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from django.views.decorators.debug import sensitive_variables

from webhooks.contract import compatibility, signatures
from webhooks.contract.refusals import Invalid
from webhooks.contract.signatures import SigningKey
from webhooks.keys import ring
from webhooks.keys.unavailable import KeyUnavailable
from webhooks.models import Endpoint, Secret


@sensitive_variables()
def new(endpoint: Endpoint, plain: str | None = None) -> tuple[Secret, SigningKey]:
    """An unsaved secret: a random one, or else the one that its merchant already has."""
    plain = plain or (secrets.token_hex(32) if _needs_hex(endpoint) else signatures.new_secret())
    key = SigningKey(f"key_{secrets.token_hex(8)}", plain)
    secret = Secret(id=key.id, endpoint=endpoint)
    _seal(secret, key.secret, with_key_pair=endpoint.ed25519)
    return secret, key


@sensitive_variables()
def check_fits_profile(endpoint: Endpoint, plain: str | None = None) -> None:
    """Refuse the secret `plain`, or else its stored ones, if its profile cannot sign with it."""
    if not _needs_hex(endpoint):
        return
    now = time.time()
    used = [plain] if plain else [key.secret for key in keys_of(endpoint) if key.signs_at(now)]
    if not all(map(compatibility.HEX_SECRET.fullmatch, used)):
        reason = f"must be pairs of hex digits for the profile {endpoint.profile_id}."
        raise Invalid(reason, "secret")


def _needs_hex(endpoint: Endpoint) -> bool:
    return endpoint.profile is not None and endpoint.profile.style.key == "hex"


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
