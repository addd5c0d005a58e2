"""Turning Kafka records into events.

- Each partition has at most one submission in progress, so its order is the order of acceptance,
  and a partition that is blocked holds up no other.
- An offset is stored only after its record is committed, as an event or as a rejected publish. A
  record that is read again after a crash or a rebalance has the same idempotency key as before.
"""

import hashlib
import logging
import threading
import time
from collections import defaultdict, deque
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from confluent_kafka import Consumer, KafkaException, TopicPartition
from django import db
from django.conf import settings

from webhooks.contract.refusals import Overloaded, Refusal
from webhooks.http import json_body
from webhooks.publishing import event_json, group_commit, rejections
from webhooks.publishing.group_commit import GATHER_SECONDS, GROUP_BYTES, GROUP_EVENTS
from webhooks.publishing.submissions import Submission

RETRY_SECONDS = 1
# Longer topic names are replaced by a digest, to keep the idempotency key within its limit.
_LONGEST_TOPIC = 180

logger = logging.getLogger(__name__)


class _Record(NamedTuple):
    offset: int
    key: str
    value: bytes
    traceparent: str


@dataclass
class _Partition:
    records: deque[_Record] = field(default_factory=deque)
    size: int = 0
    # It holds the first of `records`, which stay there until they are committed.
    submission: Submission | None = None
    decided: threading.Event = field(default_factory=threading.Event)
    retry_at: float = 0
    paused: bool = False


class KafkaConsumer:
    def __init__(self, client: Consumer) -> None:
        self._client = client
        self._commits = group_commit.of_this_process()
        self._partitions: dict[tuple[str, int], _Partition] = defaultdict(_Partition)

    def run(self, topics: list[str], stopping: threading.Event) -> None:
        self._client.subscribe(topics, on_revoke=self._let_go, on_lost=self._let_go)
        while not stopping.is_set():
            for message in self._client.consume(GROUP_EVENTS, GATHER_SECONDS):
                self._receive(message)
            for name, partition in self._partitions.items():
                self._settle(name, partition)
                self._submit(partition)
                self._limit_memory(name, partition)
        self._client.close()

    def _receive(self, message: Any) -> None:
        if error := message.error():
            logger.warning("Kafka reports: %s", error.str())
            return
        parent = _traceparent_of(message) if settings.WEBHOOKS_TRACING else ""
        record = _Record(message.offset(), _key_of(message), message.value() or b"", parent)
        partition = self._partitions[message.topic(), message.partition()]
        partition.records.append(record)
        partition.size += len(record.value)

    def _submit(self, partition: _Partition) -> None:
        if partition.submission or not partition.records or time.monotonic() < partition.retry_at:
            return
        if not self._commits.has_room:
            return
        events: list[object] = []
        size = 0
        for record in partition.records:
            if events and (len(events) == GROUP_EVENTS or size + len(record.value) > GROUP_BYTES):
                break
            events.append(_parse(record))
            size += len(record.value)
        submission = Submission(events, size, on_done=lambda _: partition.decided.set())
        submission.traceparents = [
            each.traceparent for each in islice(partition.records, len(events))
        ]
        partition.decided.clear()
        with suppress(Overloaded):
            self._commits.submit(submission)
            partition.submission = submission

    def _settle(self, name: tuple[str, int], partition: _Partition) -> None:
        submission = partition.submission
        if submission is None or not partition.decided.is_set():
            return
        partition.submission = None
        try:
            if submission.error:
                raise submission.error
            for record, result in zip(partition.records, submission.results, strict=False):
                if isinstance(result, Exception):
                    _reject(record, result)
        except Exception as error:
            logger.warning("Records of %s[%d] will be tried again: %s", *name, error)
            db.connection.close()
            partition.retry_at = time.monotonic() + RETRY_SECONDS
            return
        *_, last = (partition.records.popleft() for _ in submission.results)
        partition.size -= submission.size
        # This fails if the partition has just gone to another consumer, which repeats the records.
        with suppress(KafkaException):
            self._client.store_offsets(offsets=[TopicPartition(*name, last.offset + 1)])

    def _limit_memory(self, name: tuple[str, int], partition: _Partition) -> None:
        full = len(partition.records) > 8 * GROUP_EVENTS or partition.size > 8 * GROUP_BYTES
        if full != partition.paused:
            (self._client.pause if full else self._client.resume)([TopicPartition(*name)])
            partition.paused = full

    def _let_go(self, client: Consumer, revoked: list[TopicPartition]) -> None:
        """Finish what is being committed, so that the partition's next owner starts after it."""
        for each in revoked:
            name = each.topic, each.partition
            if partition := self._partitions.pop(name, None):
                if partition.submission:
                    partition.decided.wait(group_commit.BLOCKED_SECONDS)
                self._settle(name, partition)
                if partition.paused:
                    client.resume([each])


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


def _parse(record: _Record) -> dict[str, Any] | Refusal:
    try:
        if len(record.value) > event_json.MAX_EVENT_BYTES:
            raise json_body.too_large(event_json.MAX_EVENT_BYTES)
        return event_json.event(json_body.without_padding(record.value), record.key)
    except Refusal as refusal:
        return refusal


def _reject(record: _Record, error: Exception) -> None:
    event = _parse(record)
    readable = bool(record.value) and not isinstance(event, Refusal)
    payload = (
        rejections.as_json(event) if readable else record.value.decode(errors="backslashreplace")
    )
    reason = rejections.reason_for(error)
    rejections.keep(record.key, 0, payload, reason, record.value, has_event=readable)
