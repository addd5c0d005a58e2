"""A first attempt that succeeded, packed into its delivery's row.

Nearly every delivery has only that attempt, and a row of its own would take three times the space.
It is encrypted whole. Its status is the label, so that lists need no key.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import cast

import msgspec

from webhooks import sql
from webhooks.contract.outcomes import Outcome
from webhooks.keys import payload_keys
from webhooks.keys.payload_keys import WritingKey
from webhooks.models import Attempt, Delivery, compression
from webhooks.models.encrypted import MARK
from webhooks.transport.exchange import Exchange

_MICROSECOND = timedelta(microseconds=1)


class _Packed(msgspec.Struct, array_like=True):
    """This is a stored format. A new field goes at the end, with a default."""

    probe: bool
    status_code: int | None
    started_at: datetime
    duration_us: int
    # DNS, connecting, TLS and the first byte.
    phases_us: list[int | None]
    url: str
    request_headers: str
    response_headers: bytes
    response_body: bytes


_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(_Packed).decode


def pack_all(exchanges: Sequence[tuple[Exchange, bool]]) -> list[bytes]:
    """Each comes with whether it was a probe."""
    return compression.compress_all([_encode(_pack(*each)) for each in exchanges])


def encrypt_all(
    key: WritingKey | None, packed: list[bytes], of: Sequence[tuple[sql.Id, int | None]]
) -> list[bytes]:
    """`of` has each one's delivery and status. With no key they stay as they are."""
    if key is None:
        return packed
    labels = [(status or 0).to_bytes(2) for _, status in of]
    return key.encrypt_all(packed, [owner(id) for id, _ in of], labels)


def owner(delivery_id: object) -> bytes:
    return f"first_success {delivery_id}".replace("-", "").encode()


def outcome_of(delivery: Delivery) -> Attempt | None:
    """What a list shows of it, which needs no key."""
    if delivery.first_success is None or not (stored := bytes(delivery.first_success)).startswith(
        MARK
    ):
        return unpack(delivery)
    return Attempt(
        delivery=delivery,
        number=1,
        outcome=Outcome.DELIVERED.value,
        status_code=int.from_bytes(payload_keys.label_of(stored)),
        finished_at=cast(datetime, delivery.settled_at),
    )


def unpack(delivery: Delivery) -> Attempt | None:
    """May raise `KeyUnavailable`."""
    if (packed := _open(delivery)) is None:
        return None
    dns, connect, tls, first_byte = (us and us / 1000 for us in packed.phases_us)
    return Attempt(
        delivery=delivery,
        endpoint_id=delivery.endpoint_id,
        event_id=delivery.event_id,
        number=1,
        probe=packed.probe,
        outcome=Outcome.DELIVERED.value,
        status_code=packed.status_code,
        started_at=packed.started_at,
        finished_at=packed.started_at + packed.duration_us * _MICROSECOND,
        dns_ms=dns,
        connect_ms=connect,
        tls_ms=tls,
        first_byte_ms=first_byte,
        url=packed.url,
        request_headers=packed.request_headers,
        response_headers=packed.response_headers,
        response_body=packed.response_body,
    )


def without_response(delivery: Delivery) -> bytes | None:
    if (packed := _open(delivery)) is None:
        return None
    packed.response_headers = packed.response_body = b""
    return _stored(payload_keys.for_writing(), delivery, packed)


def encrypted(key: WritingKey, delivery: Delivery) -> bytes | None:
    packed = _open(delivery)
    return _stored(key, delivery, packed) if packed else None


def _open(delivery: Delivery) -> _Packed | None:
    if delivery.first_success is None:
        return None
    return _decode(payload_keys.decrypt_all([delivery.first_success], [owner(delivery.id)])[0])


def _stored(key: WritingKey | None, delivery: Delivery, packed: _Packed) -> bytes:
    compressed = compression.compress_all([_encode(packed)])
    return encrypt_all(key, compressed, [(sql.id_of(delivery.id), packed.status_code)])[0]


def _pack(exchange: Exchange, probe: bool) -> _Packed:
    phases = exchange.dns_ms, exchange.connect_ms, exchange.tls_ms, exchange.first_byte_ms
    return _Packed(
        probe,
        exchange.status_code,
        exchange.started_at,
        (exchange.finished_at - exchange.started_at) // _MICROSECOND,
        [None if ms is None else round(ms * 1000) for ms in phases],
        exchange.url,
        exchange.request_headers,
        exchange.response_headers,
        exchange.response_body,
    )
