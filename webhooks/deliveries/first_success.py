"""A first attempt that succeeded, packed into its delivery's row.

Nearly every delivery has only that attempt, and a row of its own would take three times the space.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta

import msgspec

from webhooks.contract.outcomes import Outcome
from webhooks.models import Attempt, Delivery, compression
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


def unpack(delivery: Delivery) -> Attempt | None:
    if delivery.first_success is None:
        return None
    packed = _decode(delivery.first_success)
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
    if delivery.first_success is None:
        return None
    packed = _decode(delivery.first_success)
    packed.response_headers = packed.response_body = b""
    return compression.compress_all([_encode(packed)])[0]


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
