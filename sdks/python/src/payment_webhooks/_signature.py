"""Make and check a delivery's signature."""

import hmac
import time
from datetime import datetime

from payment_webhooks import _public_key
from payment_webhooks._event import Body, Event, leading_id, parse_event, raw_bytes
from payment_webhooks._headers import ID, SIGNATURE, TIMESTAMP, Claim, Headers, read_claim
from payment_webhooks._secret import Secret, Secrets, read_secrets, unexpired
from payment_webhooks.errors import (
    IdMismatchError,
    InvalidSecretError,
    MalformedBodyError,
    SignatureMismatchError,
    TimestampOutOfRangeError,
)

TOLERANCE_SECONDS = 300


def verify(body: Body, headers: Headers, secrets: Secrets, *, now: datetime | None = None) -> Event:
    """Return the event in an authentic, fresh delivery, or raise a `VerificationError`.

    `body` is the request's bytes, exactly as received. `now` replaces the clock, for tests.
    """
    clock = _seconds(now)
    live = unexpired(read_secrets(secrets), clock)
    raw = raw_bytes(body)
    claim = read_claim(headers)
    raw = claim.event_in(raw)

    if not any(_is_signed_by(secret, claim, raw) for secret in live):
        raise SignatureMismatchError(
            "No signature matches. Use this endpoint's whole, unexpired secret, "
            "and the body exactly as it was received."
        )

    # Checked after the signature, so that this error means a replay or a wrong clock, never noise.
    age = int(clock) - claim.timestamp
    if abs(age) > TOLERANCE_SECONDS:
        raise TimestampOutOfRangeError(
            f"The timestamp is {abs(age)} s in the {'past' if age > 0 else 'future'}, "
            f"and the limit is {TOLERANCE_SECONDS} s. Check this machine's clock."
        )

    if leading_id(raw) != claim.event_id:
        raise IdMismatchError(f"{ID} is not the id that the signed body starts with.")
    return parse_event(raw)


def sign(body: Body, secrets: Secrets, *, now: datetime | None = None) -> dict[str, str]:
    """Return the headers that make `body` verify, for testing a handler. Expiry is ignored."""
    keys = read_secrets(secrets)
    if any(key.is_public for key in keys):
        raise InvalidSecretError("A public key cannot sign. Test your handler with a secret.")
    raw = raw_bytes(body)
    event_id = leading_id(raw)
    if event_id is None:
        raise MalformedBodyError(
            'The body must start with {"id":"<uuid>", without spaces. '
            'Put id first and use json.dumps(event, separators=(",", ":")).'
        )
    timestamp = int(_seconds(now))
    signatures = ",".join(f"v1={_digest(key, timestamp, raw).hex()}" for key in keys)
    return {ID: event_id, TIMESTAMP: str(timestamp), SIGNATURE: f"t={timestamp},{signatures}"}


def _is_signed_by(secret: Secret, claim: Claim, body: bytes) -> bool:
    if secret.is_public:
        signed = b"%b.%d.%b" % (claim.event_id.encode(), claim.timestamp, body)
        return _public_key.signed_any(secret.value.strip(), claim.ed25519_signatures, signed)
    expected = _digest(secret, claim.timestamp, body)
    return any(hmac.compare_digest(expected, sent) for sent in claim.signatures)


def _digest(secret: Secret, timestamp: int, body: bytes) -> bytes:
    return hmac.digest(secret.value.strip().encode(), b"t=%d.%b" % (timestamp, body), "sha256")


def _seconds(now: datetime | None) -> float:
    return time.time() if now is None else now.timestamp()
