"""Reading bodies and rejected publishes straight from a stack's database, given its ring key.

It follows the format that docs/encryption.md gives, and uses none of the service's code to decrypt.
"""

import base64
from pathlib import Path

from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from webhooks.models.compression import decompress_all

_SUITE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_256_GCM)
_KEYS = """SELECT key_id, wrapped, pair.id, sealed
           FROM webhooks_payloadkey JOIN webhooks_keypair AS pair ON pair.id = pair_id"""


def where(stack, condition, *values, query=None):
    """The bodies of the events that meet an SQL condition, oldest first."""
    events = f"SELECT id, version, body FROM webhooks_event WHERE {condition} ORDER BY accepted_at"
    rows, keys = _read(stack, query, events, values)
    return [_decrypt(keys, f"body {id} {version}", body) for id, version, body in rows]


def rejected(stack, condition="true", *values, query=None):
    """The reason, payload, message and `has_event` of each rejected publish that meets it."""
    statement = f"""SELECT position, digest, reason, payload, message, has_event
                    FROM webhooks_rejectedpublish WHERE {condition} ORDER BY id"""
    rows, keys = _read(stack, query, statement, values)
    found = []
    for position, digest, reason, text, message, has_event in rows:
        stored, row = base64.b64decode(text.removeprefix("encrypted:")), f"{position} {digest}"
        payload = _decrypt(keys, f"payload {row}", stored).decode()
        raw = None if message is None else _decrypt(keys, f"message {row}", message)
        found.append((reason, payload, raw, has_event))
    return found


def _read(stack, query, statement, values):
    query = query or (lambda statement, *values: stack.query(statement, values))
    return query(statement, *values), {row[0]: _unwrap(stack, *row) for row in query(_KEYS)}


def _unwrap(stack, key_id, wrapped, pair_id, sealed):
    file = Path(stack.environment["WEBHOOKS_DATA_DIR"], "webhooks_encryption_keys")
    ring = AESGCM(
        base64.b64decode(stack.environment.get("WEBHOOKS_ENCRYPTION_KEYS") or file.read_text())
    )
    box = base64.b64decode(sealed.rpartition(":")[2])
    private = ring.decrypt(box[:12], box[12:], f"key pair {pair_id}".encode())
    private_key = X25519PrivateKey.from_private_bytes(bytes.fromhex(private.decode()))
    return AESGCM(_SUITE.decrypt(bytes(wrapped), private_key, info=key_id.encode()))


def _decrypt(keys, owner, stored):
    if not (stored := bytes(stored)):
        return b""
    assert stored.startswith(b"\xffen1")
    header, rest = stored[: 11 + stored[10]], stored[11 + stored[10] :]
    bound_to = header + owner.replace("-", "").encode()
    return decompress_all([keys[stored[4:10].hex()].decrypt(rest[:12], rest[12:], bound_to)])[0]
