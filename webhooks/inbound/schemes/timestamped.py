"""The two schemes whose header reads `t=…,v1=…`. Ours signs the `t=`, and Stripe's does not."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from webhooks.contract import signatures
from webhooks.contract.refusals import Invalid
from webhooks.inbound.rejections import Reason, Rejected
from webhooks.inbound.schemes.scheme import (
    KEY_ID,
    Incoming,
    Scheme,
    Signature,
    SignatureHeaders,
    long_enough,
    malformed,
    seconds,
    versions_besides,
)

MAX_KEY_IDS = 8

_DIGEST = re.compile(r"[0-9a-fA-F]{64}")
_UUID = re.compile(r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
_SECRET = re.compile(signatures.PREFIX + r"[A-Za-z0-9+/=_-]+")


class _Header(NamedTuple):
    timestamp: int
    digests: list[bytes]
    unknown_versions: list[str]


def _parse(header: str, known: Sequence[str]) -> _Header:
    parts = [part.strip(" \t").partition("=")[::2] for part in header.split(",")]
    times = [value for name, value in parts if name == "t"]
    if len(times) != 1:
        raise malformed("the signature needs exactly one t")
    digests = [bytes.fromhex(v) for name, v in parts if name == "v1" and _DIGEST.fullmatch(v)]
    unknown = versions_besides(known, (name for name, _ in parts))
    if not digests and not unknown:
        raise malformed("the signature has no v1 of 64 hex digits")
    return _Header(seconds(times[0]), digests, unknown)


class _WholeSecret(Scheme):
    """The key is the secret's text, prefix and all."""

    def read_key(self, text: str) -> bytes:
        if not _SECRET.fullmatch(text):
            raise Invalid("must be the whole signing secret, which starts with whsec_.", "secret")
        long_enough(text.removeprefix(signatures.PREFIX).encode())
        return text.encode()


class Stripe(_WholeSecret):
    title = "Stripe"

    def read(self, request: Incoming) -> SignatureHeaders:
        # Stripe adds a v0 signature to test events. We ignore it, and do not report it as an
        # unknown version.
        header = _parse(request.header("stripe-signature"), known=("v0", "v1"))
        message = b"%d.%b" % (header.timestamp, request.body)
        signed = [Signature(message, header.digests, header.timestamp)] if header.digests else []
        return SignatureHeaders(signed, unknown_versions=header.unknown_versions)


class PaymentWebhooks(_WholeSecret):
    title = "This service's own"
    names_keys = True
    has_id_header = True

    def read(self, request: Incoming) -> SignatureHeaders:
        event_id = request.header("x-webhook-id")
        if not _UUID.fullmatch(event_id):
            raise malformed("x-webhook-id is not a UUID")
        header = _parse(request.header("x-webhook-signature"), known=("v1",))
        if seconds(request.header("x-webhook-timestamp")) != header.timestamp:
            raise malformed("x-webhook-timestamp differs from t")
        named = request.header("x-webhook-key-id", required=False)
        key_ids = [name.strip(" \t") for name in named.split(",")] if named else []
        if len(key_ids) > MAX_KEY_IDS or not all(map(KEY_ID.fullmatch, key_ids)):
            raise malformed(f"x-webhook-key-id is not a list of up to {MAX_KEY_IDS} ids")
        message = signatures.signed_bytes(header.timestamp, request.body)
        signature = Signature(message, header.digests, header.timestamp, key_ids)
        return SignatureHeaders(
            [signature] if header.digests else [], event_id, header.unknown_versions
        )

    def check_body(self, request: Incoming) -> None:
        """The id header is not signed, but the body's first bytes repeat it."""
        if not request.body.startswith(b'{"id":"%b"' % request.header("x-webhook-id").encode()):
            raise Rejected(Reason.ID_MISMATCH)
