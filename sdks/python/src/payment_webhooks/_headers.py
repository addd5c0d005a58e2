"""Read the signature's headers. No cryptography runs until they are known to be well formed."""

import base64
import re
from collections.abc import Iterable
from typing import Any, NamedTuple, Protocol

from payment_webhooks.errors import MalformedHeaderError

ID, TIMESTAMP, SIGNATURE = "X-Webhook-Id", "X-Webhook-Timestamp", "X-Webhook-Signature"
STANDARD_SIGNATURE = "webhook-signature"
# Sent beside a body that is the event's data alone: the bytes that come before the data in the
# whole event, in base64, and the signatures of that whole event.
ENVELOPE, ENVELOPE_SIGNATURE = "X-Webhook-Envelope", "X-Webhook-Envelope-Signature"
MAX_LENGTH = 4096
BASE64 = re.compile(r"(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?")
UUID = re.compile(r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
SECONDS = re.compile(r"0|[1-9][0-9]{0,11}")
V1 = re.compile(r"v1=[0-9a-fA-F]{64}")
V1A = re.compile(r"v1a,([A-Za-z0-9+/]{86}==)")


class HasItems(Protocol):
    def items(self) -> Iterable[tuple[Any, Any]]: ...


Headers = HasItems | Iterable[tuple[str, str]] | Iterable[tuple[bytes, bytes]]


class Claim(NamedTuple):
    """What the headers say, none of it trusted yet."""

    event_id: str
    timestamp: int
    signatures: list[bytes]
    ed25519_signatures: list[bytes]
    envelope: bytes

    def event_in(self, body: bytes) -> bytes:
        """The whole event, which is what the signatures are of."""
        return b"%b%b}" % (self.envelope, body) if self.envelope else body


def read_claim(headers: Headers) -> Claim:
    given = headers.items() if hasattr(headers, "items") else headers or ()
    # WSGI spells X-Webhook-Id as HTTP_X_WEBHOOK_ID.
    pairs = [(_text(k).lower().removeprefix("http_").replace("_", "-"), v) for k, v in given]

    event_id = _value(pairs, ID)
    if not UUID.fullmatch(event_id):
        raise MalformedHeaderError(f"{ID} is not a UUID.")

    envelope, name, standard_name = "", SIGNATURE, STANDARD_SIGNATURE
    if _joined(pairs, ENVELOPE):
        envelope = _value(pairs, ENVELOPE)
        name = standard_name = ENVELOPE_SIGNATURE
    if not BASE64.fullmatch(envelope):
        raise MalformedHeaderError(f"{ENVELOPE} is not base64.")

    parts = [part.strip(" \t") for part in _value(pairs, name).split(",")]
    times = [part[2:] for part in parts if part.startswith("t=")]
    if len(times) != 1 or not SECONDS.fullmatch(times[0]):
        raise MalformedHeaderError(f"{name} needs exactly one t, in Unix seconds.")
    if _value(pairs, TIMESTAMP) != times[0]:
        raise MalformedHeaderError(f"{TIMESTAMP} differs from the t in {name}.")

    # Other parts are skipped, so that the service can add a scheme without breaking receivers.
    signatures = [bytes.fromhex(part[3:]) for part in parts if V1.fullmatch(part)]
    if not signatures:
        raise MalformedHeaderError(f"{name} has no v1 of 64 hex digits.")
    found = V1A.findall(_joined(pairs, standard_name)[:MAX_LENGTH])
    ed25519 = list(map(base64.b64decode, found))
    return Claim(event_id, int(times[0]), signatures, ed25519, base64.b64decode(envelope))


def _joined(pairs: list[tuple[str, Any]], name: str) -> str:
    return ",".join(_text(text) for key, text in pairs if key == name.lower() and text is not None)


def _value(pairs: list[tuple[str, Any]], name: str) -> str:
    value = _joined(pairs, name)
    if len(value) > MAX_LENGTH:
        raise MalformedHeaderError(f"{name} is longer than {MAX_LENGTH} characters.")
    if not (value := value.strip(" \t")):
        raise MalformedHeaderError(f"{name} is missing.")
    return value


def _text(value: object) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)
