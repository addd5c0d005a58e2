"""RFC 9421 HTTP Message Signatures, with the body covered by an RFC 9530 `Content-Digest`.

Each algorithm is a scheme of its own. If the request or the look of a key chose it, a public key
could be taken for a shared secret.

The library's verifier judges the time before the signature and takes one signature only, so it
could not tell late from forged or follow a rotation. Its component resolver does the rest.
"""

import hashlib
import hmac
from typing import Any

import http_sf
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import load_pem_public_key
from http_message_signatures import HTTPMessageSignaturesException, HTTPSignatureComponentResolver
from http_sf.compat import Item

from webhooks.contract.refusals import Invalid
from webhooks.inbound.rejections import Reason, Rejected
from webhooks.inbound.schemes.scheme import (
    KEY_ID,
    Incoming,
    Scheme,
    Signature,
    SignatureHeaders,
    base64_key,
    malformed,
)

MAX_SIGNATURES = 4

_TARGETS = ({"@target-uri"}, {"@authority", "@path"}, {"@authority", "@request-target"})
_HASHES = {"sha-256": hashlib.sha256, "sha-512": hashlib.sha512}

# Structured Fields as http_sf gives them: a value with its parameters.
Member = tuple[Any, dict[str, Any]]


class _HttpSignatures(Scheme):
    algorithm: str
    signs_route = True
    names_keys = True

    def read(self, request: Incoming) -> SignatureHeaders:
        inputs, values = _dictionary(request, "signature-input"), _dictionary(request, "signature")
        if len(inputs) > MAX_SIGNATURES:
            raise malformed(f"there are more than {MAX_SIGNATURES} signatures")
        _digests(request)
        signatures, unknown, faults = [], [], []
        # A proxy may add a signature of its own, so one that we cannot use spoils no other.
        for label, member in inputs.items():
            if member[1].get("alg", self.algorithm) != self.algorithm:
                unknown = ["another alg"]
                continue
            try:
                signatures.append(_signature(request, member, values.get(label, (None, {}))[0]))
            except Rejected as fault:
                faults.append(fault)
        if faults and not signatures:
            raise faults[0]
        return SignatureHeaders(signatures, unknown_versions=unknown)

    def check_body(self, request: Incoming) -> None:
        for name, digest in _digests(request).items():
            if not hmac.compare_digest(digest, _HASHES[name](request.body).digest()):
                raise Rejected(Reason.BAD_SIGNATURE, "content-digest does not match the body")


class HttpHmac(_HttpSignatures):
    title = "RFC 9421, HMAC-SHA256"
    key_hint = "The shared secret, in base64. Never a public key."
    algorithm = "hmac-sha256"

    def read_key(self, text: str) -> bytes:
        return base64_key(text)


class HttpEd25519(_HttpSignatures):
    title = "RFC 9421, Ed25519"
    key_hint = "The public key, as PEM or in base64."
    algorithm = "ed25519"

    def read_key(self, text: str) -> bytes:
        try:
            if text.startswith("-----"):
                key = load_pem_public_key(text.encode())
            else:
                key = Ed25519PublicKey.from_public_bytes(base64_key(text))
            if isinstance(key, Ed25519PublicKey):
                return key.public_bytes_raw()
        except (ValueError, UnsupportedAlgorithm):
            pass
        raise Invalid("must be an Ed25519 public key, as PEM or as 32 bytes in base64.", "secret")

    def matches(self, signature: Signature, key: bytes) -> bool:
        try:
            Ed25519PublicKey.from_public_bytes(key).verify(signature.values[0], signature.message)
        except InvalidSignature:
            return False
        return True


def signature_base(request: Incoming, member: Member) -> bytes:
    """The bytes that one member of `Signature-Input` says were signed (section 2.5)."""
    lines = {}
    try:
        resolver = HTTPSignatureComponentResolver(request)  # type: ignore[no-untyped-call]
        for name, parameters in member[0]:
            component = Item(name)
            component.params.update(parameters)
            lines[str(component)] = resolver.resolve(component)
        lines['"@signature-params"'] = http_sf.ser([member])
        if len(lines) <= len(member[0]) or any("\n" in value for value in lines.values()):
            raise malformed("a covered component is repeated or holds a line break")
        return "\n".join(f"{name}: {value}" for name, value in lines.items()).encode("ascii")
    except (HTTPMessageSignaturesException, ValueError, TypeError):
        raise malformed("a covered component is absent, unknown or not ASCII") from None


def _signature(request: Incoming, member: Member, value: object) -> Signature:
    components, parameters = member
    key_id, created, expires = map(parameters.get, ("keyid", "created", "expires"))
    if not isinstance(value, bytes) or not isinstance(components, list):
        raise malformed("signature and signature-input do not pair up")
    if not isinstance(key_id, str) or not KEY_ID.fullmatch(key_id):
        raise malformed("keyid is missing")
    if type(created) is not int or not (expires is None or type(expires) is int):
        raise malformed("created is missing, or a time is not an integer")
    if not all(isinstance(name, str) for name, _ in components):
        raise malformed("a covered component is not a string")
    # With `;key`, only one member of a field is signed, and the sender of the rest is unknown.
    covered = {name for name, options in components if "key" not in options}
    if not covered >= {"@method", "content-digest"} or not any(map(covered.issuperset, _TARGETS)):
        raise Rejected(Reason.INCOMPLETE_COVERAGE, "method, target and content-digest are needed")
    return Signature(signature_base(request, member), [value], created, [key_id], expires)


def _digests(request: Incoming) -> dict[str, bytes]:
    members = _dictionary(request, "content-digest")
    digests = {name: value for name, (value, _) in members.items() if name in _HASHES}
    if not digests or not all(isinstance(digest, bytes) for digest in digests.values()):
        raise malformed("content-digest needs a sha-256 or sha-512")
    return digests


def _dictionary(request: Incoming, name: str) -> dict[str, Member]:
    try:
        members: Any = http_sf.parse(request.header(name).encode("ascii"), tltype="dictionary")
    except (ValueError, OverflowError):
        raise malformed(f"{name} is not a structured dictionary") from None
    return dict(members)
