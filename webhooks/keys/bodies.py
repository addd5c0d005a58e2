"""Events' bodies as they are stored: encrypted, and labelled with a digest of their `data`."""

from collections.abc import Sequence
from typing import Any, NamedTuple
from uuid import UUID

from webhooks.contract import envelope, payloads
from webhooks.keys import data_digests, data_keys, payload_keys
from webhooks.keys.payload_keys import WritingKey
from webhooks.models import compression
from webhooks.models.encrypted import MARK, body_owner


class Body(NamedTuple):
    event_id: UUID
    version: int
    plain: bytes
    # Its `data`, parsed.
    data: Any


def pack_all(key: WritingKey | None, bodies: Sequence[Body]) -> list[bytes]:
    """With no key, as before format 3, they are only compressed."""
    compressed = compression.compress_all([body.plain for body in bodies])
    if key is None:
        return compressed
    owners = [body_owner(body.event_id.hex, body.version) for body in bodies]
    digests = [
        data_digests.of(payloads.canonical(body.data), owner)
        for body, owner in zip(bodies, owners, strict=True)
    ]
    return key.encrypt_all(compressed, owners, digests)


def unpack_all(rows: Sequence[tuple[UUID | str, int, bytes | memoryview]]) -> list[bytes]:
    """Each row is an event's id, a version and what is stored. May raise `KeyUnavailable`."""
    owners = [body_owner(id, version) for id, version, _ in rows]
    return payload_keys.decrypt_all([stored for _, _, stored in rows], owners)


def unpack_without_waiting(event_id: UUID, version: int, stored: bytes | memoryview) -> bytes:
    """For publishing, where a wait for Vault would hold up every other publisher's event."""
    with data_keys.without_waiting():
        return unpack_all([(event_id, version, stored)])[0]


def envelope_of(plain: bytes, version: int) -> bytes:
    """The body without its data. All but its `time` is in readable columns anyway."""
    return envelope.in_version(plain, version, b"null")


def has_data(event_id: UUID, version: int, stored: bytes, data: object) -> bool:
    """Whether they are equal as JSON values. It needs a key only if `SECRET_KEY` has changed."""
    if stored.startswith(MARK):
        digest, owner = payload_keys.label_of(stored), body_owner(event_id, version)
        if (same := data_digests.matches(digest, payloads.canonical(data), owner)) is not None:
            return same
    body = unpack_without_waiting(event_id, version, stored)
    return payloads.same_value(payloads.parse(envelope.data_of(body)), data)
