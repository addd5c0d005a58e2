"""Recognising a payload without decrypting it, so that a repeated publish needs no key service.

A plain hash would let someone with a dump guess an amount or a name, and check the guess. So a
digest is keyed by `SECRET_KEY`, which every process has and the database does not. It starts with a
fingerprint of that key, which tells other data from a change of the key.
"""

from functools import cache
from hashlib import blake2b

from django.conf import settings

_FINGERPRINT_BYTES = 4
_DIGEST_BYTES = 8


def of(value: bytes, owner: bytes) -> bytes:
    fingerprint, start = _keyed(settings.SECRET_KEY)
    digest = start.copy()
    digest.update(b"%b\n%b" % (owner, value))
    return fingerprint + digest.digest()


def matches(digest: bytes, value: bytes, owner: bytes) -> bool | None:
    """None if the digest was made under another `SECRET_KEY`, and so says nothing."""
    ours = of(value, owner)
    return digest == ours if digest[:_FINGERPRINT_BYTES] == ours[:_FINGERPRINT_BYTES] else None


@cache
def _keyed(secret: str) -> tuple[bytes, blake2b]:
    key = blake2b(secret.encode(), person=b"data digests").digest()
    fingerprint = blake2b(key=key, digest_size=_FINGERPRINT_BYTES).digest()
    return fingerprint, blake2b(key=key, digest_size=_DIGEST_BYTES)
