"""Standard Webhooks, with its symmetric `v1` signatures."""

import base64
import re

from webhooks.contract import signatures
from webhooks.contract.refusals import Invalid
from webhooks.inbound.schemes.scheme import (
    Incoming,
    Scheme,
    Signature,
    SignatureHeaders,
    base64_key,
    malformed,
    seconds,
    versions_besides,
)

# Full stops separate the signed parts, so an id that held one would make the signed text ambiguous.
_ID = re.compile(r"[!-\-/-~]+")
_DIGEST = re.compile(r"[A-Za-z0-9+/]{43}=")


class StandardWebhooks(Scheme):
    title = "Standard Webhooks"
    has_id_header = True

    def read(self, request: Incoming) -> SignatureHeaders:
        event_id = request.header("webhook-id")
        if not _ID.fullmatch(event_id):
            raise malformed("webhook-id must be visible ASCII without full stops")
        timestamp = seconds(request.header("webhook-timestamp"))
        parts = [part.partition(",")[::2] for part in request.header("webhook-signature").split()]
        digests = [
            base64.b64decode(v) for name, v in parts if name == "v1" and _DIGEST.fullmatch(v)
        ]
        unknown = versions_besides(("v1",), (name for name, _ in parts))
        if not digests and not unknown:
            raise malformed("webhook-signature has no v1 of 32 bytes in base64")
        message = signatures.standard_signed_bytes(event_id, timestamp, request.body)
        return SignatureHeaders(
            [Signature(message, digests, timestamp)] if digests else [], event_id, unknown
        )

    def read_key(self, text: str) -> bytes:
        # Read as a shared secret, a public key would let anyone sign.
        if text.startswith(("whpk_", "whsk_")):
            raise Invalid("is an asymmetric key. Ask the provider for a whsec_ secret.", "secret")
        return base64_key(text.removeprefix(signatures.PREFIX))
