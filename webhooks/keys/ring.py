"""AES-256-GCM, under a local key or a data key that Vault protects.

A sealed value is `<ring or vault>:<key id>:<base64 of nonce, ciphertext and tag>`, and opens with
the key that it names. `WEBHOOKS_KEY_SERVICE` only decides which key seals: the first of
`WEBHOOKS_ENCRYPTION_KEYS`, or the newest data key.
"""

import base64
import hashlib
import os

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from django.conf import settings
from django.views.decorators.debug import sensitive_variables

from webhooks.keys import data_keys
from webhooks.keys.unavailable import KeyUnavailable

_NONCE_BYTES = 12


@sensitive_variables()
def seal(plain: str, owner: str) -> str:
    """`owner` names the record it belongs to; copied to another record, it will not open."""
    label, key = _sealing_key()
    nonce = os.urandom(_NONCE_BYTES)
    box = nonce + AESGCM(key).encrypt(nonce, plain.encode(), owner.encode())
    return f"{label}:{base64.b64encode(box).decode()}"


@sensitive_variables()
def unseal(sealed: str, owner: str) -> str:
    try:
        service, key_id, encoded = sealed.split(":")
        box = base64.b64decode(encoded)
        cipher = AESGCM(_opening_key(service, key_id, owner))
        return cipher.decrypt(box[:_NONCE_BYTES], box[_NONCE_BYTES:], owner.encode()).decode()
    except (InvalidTag, ValueError):
        raise KeyUnavailable(f"{owner} was altered, or belongs to another record.") from None


def sealing_label() -> str:
    return _sealing_key()[0]


def holds(label: str) -> bool:
    """Whether the key with this label can be had now."""
    service, _, key_id = label.partition(":")
    try:
        _opening_key(service, key_id, label)
    except KeyUnavailable:
        return False
    return True


def label_of(sealed: str) -> str:
    """The part that names its key."""
    return sealed.rpartition(":")[0]


def describe(label: str) -> str:
    service, _, key_id = label.partition(":")
    if service == "vault":
        return data_keys.describe(key_id)
    ids = [_fingerprint(key) for key in settings.WEBHOOKS_ENCRYPTION_KEYS]
    if key_id in ids:
        return f"key {ids.index(key_id) + 1} of WEBHOOKS_ENCRYPTION_KEYS"
    return f"a key that WEBHOOKS_ENCRYPTION_KEYS lacks ({key_id})"


@sensitive_variables()
def _sealing_key() -> tuple[str, bytes]:
    if settings.WEBHOOKS_KEY_SERVICE == "vault":
        key_id, key = data_keys.current()
        return f"vault:{key_id}", key
    key = settings.WEBHOOKS_ENCRYPTION_KEYS[0]
    return f"ring:{_fingerprint(key)}", key


@sensitive_variables()
def _opening_key(service: str, key_id: str, owner: str) -> bytes:
    if service == "vault":
        if key := data_keys.find(key_id):
            return key
        raise KeyUnavailable(f"{owner} needs a data key that the database lacks.")
    for key in settings.WEBHOOKS_ENCRYPTION_KEYS:
        if _fingerprint(key) == key_id:
            return key
    raise KeyUnavailable(f"{owner} needs a key that WEBHOOKS_ENCRYPTION_KEYS lacks.")


def _fingerprint(key: bytes) -> str:
    return hashlib.sha256(key).hexdigest()[:12]
