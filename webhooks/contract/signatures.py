"""Signing secrets and the two signatures that every request carries."""

import base64
import hmac
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from webhooks.contract.refusals import Invalid

PREFIX = "whsec_"
# Standard Webhooks' prefix, which our platform keys happen to have too.
PUBLIC_PREFIX = "whpk_"
SHORTEST, LONGEST = 16, 256


@dataclass(frozen=True)
class SigningKey:
    id: str
    secret: str = field(repr=False)
    expires_at: datetime | None = None
    private_key: Ed25519PrivateKey | None = field(default=None, repr=False, compare=False)

    @cached_property
    def decoded(self) -> bytes:
        """The key of the Standard Webhooks signature.

        Its libraries decode a secret whether or not it has the prefix, and some of them whether or
        not it is padded. A secret that is not base64 is its own key.
        """
        encoded = self.secret.removeprefix(PREFIX)
        try:
            return base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
        except ValueError:
            return self.secret.encode()

    def signs_at(self, timestamp: float) -> bool:
        return self.expires_at is None or timestamp < self.expires_at.timestamp()


def new_secret() -> str:
    return PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()


def check_secret(given: object) -> str:
    """A secret that a merchant already has. No refusal quotes it."""
    if not isinstance(given, str) or not SHORTEST <= len(given) <= LONGEST:
        raise Invalid(f"must be text of {SHORTEST} to {LONGEST} characters.", "secret")
    if not re.fullmatch(r"[ -~]+", given) or "," in given or given != given.strip():
        raise Invalid("must be printable ASCII, with no comma and no space around it.", "secret")
    if given.startswith(PUBLIC_PREFIX):
        raise Invalid(f"starts with {PUBLIC_PREFIX}, as a public key or an API key does.", "secret")
    return given


def public_key(private_key: Ed25519PrivateKey) -> str:
    return PUBLIC_PREFIX + base64.b64encode(private_key.public_key().public_bytes_raw()).decode()


def signed_bytes(timestamp: int, body: bytes) -> bytes:
    """Unlike in Stripe's scheme, the `t=` is signed too."""
    return b"t=%d.%b" % (timestamp, body)


def standard_signed_bytes(event_id: str, timestamp: int, body: bytes) -> bytes:
    return b"%b.%d.%b" % (event_id.encode(), timestamp, body)


def signature(keys: Sequence[SigningKey], timestamp: int, body: bytes) -> str:
    """The value of `X-Webhook-Signature`."""
    signed = signed_bytes(timestamp, body)
    digests = [hmac_digest(key.secret.encode(), signed).hex() for key in keys]
    return f"t={timestamp},v1=" + ",v1=".join(digests)


def standard_signature(
    keys: Sequence[SigningKey], event_id: str, timestamp: int, body: bytes
) -> str:
    """The value of `webhook-signature`, by the Standard Webhooks specification."""
    signed = standard_signed_bytes(event_id, timestamp, body)
    digests = [base64.b64encode(hmac_digest(key.decoded, signed)) for key in keys]
    value = b"v1," + b" v1,".join(digests)
    for key in keys:
        if key.private_key:
            value += b" v1a," + base64.b64encode(key.private_key.sign(signed))
    return value.decode()


def envelope_signature(
    keys: Sequence[SigningKey], event_id: str, timestamp: int, event: bytes
) -> str:
    """The value of `X-Webhook-Envelope-Signature`: what our verifiers read, for a whole event."""
    value = signature(keys, timestamp, event)
    for key in keys:
        if key.private_key:
            made = key.private_key.sign(standard_signed_bytes(event_id, timestamp, event))
            value += f", v1a,{base64.b64encode(made).decode()}"
    return value


def hmac_digest(key: bytes, signed: bytes, algorithm: str = "sha256") -> bytes:
    # `hmac.digest` always releases the GIL, and the sender would have to wait to get it back.
    return hmac.new(key, signed, algorithm).digest()
