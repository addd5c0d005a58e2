"""Verify Payment Webhooks deliveries. Importing this package needs only the standard library."""

from payment_webhooks._event import Event
from payment_webhooks._secret import Secret
from payment_webhooks._signature import sign, verify
from payment_webhooks.errors import (
    BodyNotRawError,
    IdMismatchError,
    InvalidSecretError,
    MalformedBodyError,
    MalformedHeaderError,
    SignatureMismatchError,
    TimestampOutOfRangeError,
    VerificationError,
)

__version__ = "1.1.0"
__all__ = [
    "BodyNotRawError",
    "Event",
    "IdMismatchError",
    "InvalidSecretError",
    "MalformedBodyError",
    "MalformedHeaderError",
    "Secret",
    "SignatureMismatchError",
    "TimestampOutOfRangeError",
    "VerificationError",
    "sign",
    "verify",
]
