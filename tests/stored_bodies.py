"""Reading events' bodies straight from a stack's database, given its ring key.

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
    query = query or (lambda statement, *values: stack.query(statement, values))
    events = f"SELECT id, version, body FROM webhooks_event WHERE {condition} ORDER BY accepted_at"
    rows = query(events, *values)
    keys = {row[0]: _unwrap(stack, *row) for row in query(_KEYS)}
    return decompress_all([_decrypt(keys, id, version, bytes(body)) for id, version, body in rows])


def _unwrap(stack, key_id, wrapped, pair_id, sealed):
    file = Path(stack.environment["WEBHOOKS_DATA_DIR"], "webhooks_encryption_keys")
    ring = AESGCM(
        base64.b64decode(stack.environment.get("WEBHOOKS_ENCRYPTION_KEYS") or file.read_text())
    )
    box = base64.b64decode(sealed.rpartition(":")[2])
    private = ring.decrypt(box[:12], box[12:], f"key pair {pair_id}".encode())
    private_key = X25519PrivateKey.from_private_bytes(bytes.fromhex(private.decode()))
    return AESGCM(_SUITE.decrypt(bytes(wrapped), private_key, info=key_id.encode()))


def _decrypt(keys, event_id, version, stored):
    assert stored.startswith(b"\xffen1")
    header, rest = stored[: 11 + stored[10]], stored[11 + stored[10] :]
    owner = f"body {str(event_id).replace('-', '')} {version}".encode()
    return keys[stored[4:10].hex()].decrypt(rest[:12], rest[12:], header + owner)
