"""Compressing bodies and attempts, which are too short for PostgreSQL to do it."""

from collections.abc import Sequence
from typing import Any

import zstandard
from django.db import models

# Text that most stored values contain. Stored data refers to these very bytes, so they must never
# change, even when the headers or the envelope do.
_DICTIONARY = zstandard.ZstdCompressionDict(
    b"https://webhooks"
    b"Content-Type: application/json; charset=utf-8\nUser-Agent: PaymentPlatform-Webhook/2.0\n"
    b"Accept: */*\nX-Webhook-Id: \nX-Webhook-Timestamp: 1\nX-Webhook-Signature: t=1,v1=\n"
    b"X-Webhook-Key-Id: key_\nX-Webhook-Event: payment.captured\nX-Webhook-Version: 1\n"
    b"webhook-id: \nwebhook-timestamp: 1\nwebhook-signature: v1,"
    b"Server: nginx\nDate: GMT\nContent-Type: text/plain\nContent-Length: 0\n"
    b"Connection: keep-alive\n"
    b'payment.failed","failure_code":"","failure_message":"","subject":"'
    b'{"id":"","specversion":"1.0","source":"/payments","type":"payment.captured","time":"20'
    b'Z","datacontenttype":"application/json","version":1,"data":{"payment_id":"pay_'
    b'","order_id":"ord_","amount":,"currency":"USD","metadata":{"',
    dict_type=zstandard.DICT_TYPE_RAWCONTENT,
)
_DICTIONARY.precompute_compress(level=1)


def compress_all(values: Sequence[bytes]) -> list[bytes]:
    """In one call, since each call hands the interpreter to another thread."""
    if not values:
        return []
    frames = zstandard.ZstdCompressor(dict_data=_DICTIONARY).multi_compress_to_buffer(list(values))
    return [frames[index].tobytes() for index in range(len(values))]


def decompress_all(values: Sequence[bytes | memoryview]) -> list[bytes]:
    """A body from an earlier release is plain JSON, and is returned as it is."""
    plain = list(map(bytes, values))
    if places := [i for i, value in enumerate(plain) if value.startswith(zstandard.FRAME_HEADER)]:
        decompressor = zstandard.ZstdDecompressor(dict_data=_DICTIONARY)
        opened = decompressor.multi_decompress_to_buffer([plain[place] for place in places])
        for index, place in enumerate(places):
            plain[place] = opened[index].tobytes()
    return plain


class CompressedBytes(models.BinaryField):
    """Decompressed when it is read. Writers call `compress_all`, for many rows at once."""

    def from_db_value(self, value: bytes | memoryview | None, *context: Any) -> bytes | None:
        return None if value is None else decompress_all([value])[0]
