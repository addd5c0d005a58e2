"""Encrypting payloads, answers and whatever else is stored in bulk.

- Writing must need no key service. So each process makes a key of its own, and stores it wrapped
  under the service's public key. Reading always starts from the private key.
- A rollback, a fail-over or a restore can take a key's row away. So each transaction looks for that
  row before it uses the key, and stores it again if it is missing.
- The last release cannot decrypt. So there is no key to write with until format 3 is in force.

A value is compressed, and then encrypted by AES-256-GCM. This is a stored format:

    mark (4 bytes) | key id (6) | length of the label (1) | label | nonce (12) | ciphertext | tag

The label is what must stay readable with no key. It is authenticated with the rest of the header
and with the value's owner, so a value that is copied to another row does not open.
"""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from django.views.decorators.debug import sensitive_variables

from webhooks import formats, sql
from webhooks.keys import key_pairs, ring
from webhooks.keys.unavailable import Altered, KeyUnavailable
from webhooks.models import KeyPair, PayloadKey, compression
from webhooks.models.encrypted import MARK

# How long a process writes with one key. Random nonces are safe for 2**32 values, which would take
# 50,000 a second.
WRITING_SECONDS = 24 * 3600
# How long a key that was unwrapped for reading is used, before its row is read again.
READING_SECONDS = 60

_ID_BYTES = 6
_NONCE_BYTES = 12
# Where the label's length is. The key's id ends there.
_LENGTH_AT = len(MARK) + _ID_BYTES


class WritingKey:
    """Use it only in the transaction that `for_writing` gave it to."""

    @sensitive_variables()
    def __init__(self, pair: KeyPair) -> None:
        key, id = AESGCM.generate_key(256), os.urandom(_ID_BYTES)
        self.id, self.pair_id = id.hex(), pair.id
        self.wrapped = key_pairs.wrap(key, self.id, pair)
        self.expires = time.monotonic() + WRITING_SECONDS
        self._cipher, self._start = AESGCM(key), MARK + id

    def encrypt(self, plain: bytes, owner: bytes) -> bytes:
        return self.encrypt_all(compression.compress_all([plain]), [owner], [b""])[0]

    def encrypt_all(
        self, compressed: Sequence[bytes], owners: Sequence[bytes], labels: Sequence[bytes]
    ) -> list[bytes]:
        # One system call for all, since each call hands the interpreter to another thread.
        nonces, values = os.urandom(_NONCE_BYTES * len(compressed)), list[bytes]()
        for frame, owner, label in zip(compressed, owners, labels, strict=True):
            at = _NONCE_BYTES * len(values)
            nonce, header = (
                nonces[at : at + _NONCE_BYTES],
                b"%b%c%b" % (self._start, len(label), label),
            )
            values.append(header + nonce + self._cipher.encrypt(nonce, frame, header + owner))
        return values


class _State(msgspec.Struct):
    format: int | None = None
    pair_id: str | None = None
    key_is_stored: bool = False


class _ReadingKey(NamedTuple):
    cipher: AESGCM
    # The label of the key that seals its pair.
    needs: str
    expires: float


# By process id, so that a child does not write with its parent's key.
_writing: dict[int, WritingKey] = {}
_reading: dict[bytes, _ReadingKey] = {}
_shared: ContextVar[Callable[[], WritingKey | None] | None] = ContextVar("shared", default=None)


def for_writing() -> WritingKey | None:
    """The key for this transaction to encrypt with, or None before format 3 is in force."""
    if shared := _shared.get():
        return shared()
    key = _writing.get(os.getpid())
    [state] = sql.fetch("keys/writing_state", _State, key_id=key.id if key else "")
    return _usable(key, state)


def for_writing_with(reads: sql.Reads) -> Callable[[], WritingKey | None]:
    """Returns a function that does `for_writing`, in the round trip of these other reads."""
    key, found = _writing.get(os.getpid()), list[WritingKey | None]()
    state = reads.add("keys/writing_state", _State, key_id=key.id if key else "")

    def once() -> WritingKey | None:
        if not found:
            found.append(_usable(key, state()[0]))
        return found[0]

    return once


@contextmanager
def one_look() -> Iterator[None]:
    """Put it around a `bulk_create` or `bulk_update`, or each value looks for the key's row."""
    token = _shared.set(for_writing_with(sql.Reads()))
    try:
        yield
    finally:
        _shared.reset(token)


def label_of(stored: bytes) -> bytes:
    return stored[_LENGTH_AT + 1 : _header_length(stored)]


def key_id_of(stored: bytes | memoryview) -> str:
    """Empty for a value from before format 3."""
    return stored[len(MARK) : _LENGTH_AT].hex() if bytes(stored[: len(MARK)]) == MARK else ""


@sensitive_variables()
def decrypt_all(values: Sequence[bytes | memoryview], owners: Sequence[bytes]) -> list[bytes]:
    """Or raise `KeyUnavailable`. A value from before format 3 is only decompressed."""
    ciphers: dict[bytes, AESGCM] = {}
    frames = []
    for value, owner in zip(map(bytes, values), owners, strict=True):
        if not value.startswith(MARK):
            frames.append(value)
            continue
        if (id := value[len(MARK) : _LENGTH_AT]) not in ciphers:
            ciphers[id] = _cipher(id)
        at = _header_length(value)
        nonce, ciphertext = value[at : at + _NONCE_BYTES], value[at + _NONCE_BYTES :]
        try:
            frames.append(ciphers[id].decrypt(nonce, ciphertext, value[:at] + owner))
        except (InvalidTag, ValueError):
            raise Altered("A stored value was altered, or belongs to another row.") from None
    return compression.decompress_all(frames)


def forget_all() -> None:
    _writing.clear()
    _reading.clear()


def _header_length(stored: bytes) -> int:
    return _LENGTH_AT + 1 + int.from_bytes(stored[_LENGTH_AT : _LENGTH_AT + 1])


def _usable(key: WritingKey | None, state: _State) -> WritingKey | None:
    if (state.format or formats.NEWEST) < formats.NEWEST:
        return None
    if key is None or key.pair_id != state.pair_id or key.expires < time.monotonic():
        key = _writing[os.getpid()] = WritingKey(key_pairs.current() or key_pairs.create())
    elif state.key_is_stored:
        return key
    PayloadKey.objects.create(key_id=key.id, pair_id=key.pair_id, wrapped=key.wrapped)
    return key


@sensitive_variables()
def _cipher(id: bytes) -> AESGCM:
    now, kept = time.monotonic(), _reading.get(id)
    # Asking the ring each time is what makes sealing Vault take effect here too.
    if kept and kept.expires > now and ring.holds(kept.needs):
        return kept.cipher
    for old in [old for old, each in _reading.copy().items() if each.expires <= now or old == id]:
        _reading.pop(old, None)
    row = PayloadKey.objects.filter(key_id=id.hex()).select_related("pair").first()
    if row is None:
        raise KeyUnavailable(f"A stored value needs payload key {id.hex()}, which is missing.")
    cipher = AESGCM(key_pairs.unwrap(row))
    _reading[id] = _ReadingKey(cipher, ring.label_of(row.pair.sealed), now + READING_SECONDS)
    return cipher
