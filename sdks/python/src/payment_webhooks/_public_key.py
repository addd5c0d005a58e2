"""Check an Ed25519 signature, for which the standard library has nothing."""

import base64
import re

from payment_webhooks.errors import InvalidSecretError

PREFIX = "whpk_"
FORM = re.compile(PREFIX + r"[A-Za-z0-9+/]{43}=")


def signed_any(public_key: str, signatures: list[bytes], signed: bytes) -> bool:
    try:
        from cryptography.exceptions import InvalidSignature
        from cryptography.hazmat.primitives.asymmetric import ed25519
    except ImportError:
        raise InvalidSecretError(
            "A public key needs an extra: pip install 'payment-webhooks-sdk[ed25519]'."
        ) from None
    key = ed25519.Ed25519PublicKey.from_public_bytes(base64.b64decode(public_key[len(PREFIX) :]))
    for signature in signatures:
        try:
            key.verify(signature, signed)
        except InvalidSignature:
            continue
        return True
    return False
