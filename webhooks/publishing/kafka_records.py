"""Reading one Kafka record: its value becomes an event, or a reason to reject it."""

import hashlib
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
from confluent_kafka import KafkaError
from django.conf import settings

from webhooks.contract.refusals import Refusal
from webhooks.publishing import event_json, raw_events

# Longer topic names are replaced by a digest, to keep the idempotency key within its limit.
_LONGEST_TOPIC = 180
# A larger value is not unwrapped. This leaves room for escapes and for Kafka Connect's schema.
_LARGEST_WRAPPED = 8 * event_json.MAX_EVENT_BYTES


class Record(NamedTuple):
    # Where to go on reading once this record has been dealt with.
    next_offset: int
    key: str = ""
    # The event's JSON, or None if there is no event and the offset is only to be passed.
    event: bytes | None = None
    # The value as it was produced.
    value: bytes = b""
    traceparent: str = ""


class _WithSchema(msgspec.Struct, forbid_unknown_fields=True):
    """What Kafka Connect's JSON converter writes, unless `schemas.enable` is off."""

    schema: msgspec.Raw
    payload: msgspec.Raw


_with_schema = msgspec.json.Decoder(_WithSchema).decode
_string = msgspec.json.Decoder(str).decode


def read(message: Any) -> Record | None:
    """None for a message that reports an error."""
    if error := message.error():
        # The client skips aborted records and transactions' markers. This says where they end.
        return Record(message.offset()) if error.code() == KafkaError._PARTITION_EOF else None
    value = message.value()
    if value is None:
        return Record(message.offset() + 1)
    parent = _traceparent_of(message) if settings.WEBHOOKS_TRACING else ""
    return Record(message.offset() + 1, _key_of(message), _unwrapped(value), value, parent)


def parse(record: Record) -> dict[str, Any] | Refusal:
    return raw_events.parse(record.event or b"", record.key)


def reject(record: Record, error: Exception) -> None:
    raw_events.reject(record.event or b"", record.key, error, label=record.key, raw=record.value)


def _unwrapped(value: bytes) -> bytes | None:
    """Kafka Connect, and so Debezium, may put the event beside a schema, in a string, or both."""
    if len(value) > _LARGEST_WRAPPED:
        return value
    with suppress(ValueError, RecursionError, msgspec.DecodeError):
        value = bytes(_with_schema(value).payload)
        if value == b"null":
            return None  # Some converters write a tombstone in this way.
    with suppress(ValueError, msgspec.DecodeError):
        value = _string(value).encode()
    return value


def _key_of(message: Any) -> str:
    """The timestamp tells this record from one at the same offset in a topic that was made anew."""
    topic = message.topic()
    if len(topic) > _LONGEST_TOPIC:
        topic = hashlib.sha256(topic.encode()).hexdigest()
    return f"kafka:{topic}:{message.partition()}:{message.offset()}:{message.timestamp()[1]}"


def _traceparent_of(message: Any) -> str:
    try:
        value: bytes = dict(message.headers() or ()).get("traceparent") or b""
    except (UnicodeError, SystemError):  # The client fails on a header name that is not UTF-8.
        return ""
    return value.decode("latin-1")
