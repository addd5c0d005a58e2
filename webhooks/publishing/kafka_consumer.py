"""Turning Kafka records into events.

- Each partition has at most one submission in progress, so its order is the order of acceptance,
  and a partition that is blocked holds up no other.
- An offset is stored only after its record is committed, as an event or as a rejected publish. A
  record that is read again after a crash or a rebalance has the same idempotency key as before.
- An offset means nothing in a topic that has been deleted and made again. So it is stored with the
  topic's identity, which is checked after each fetch. A new topic is read from its beginning.
"""

import logging
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, Message, TopicPartition
from django import db

from webhooks.contract.refusals import Overloaded
from webhooks.publishing import group_commit, kafka_records, kafka_topics
from webhooks.publishing.group_commit import GROUP_BYTES, GROUP_EVENTS
from webhooks.publishing.kafka_records import Record
from webhooks.publishing.submissions import Submission

# How long a partition waits after its records could not be committed.
RETRY_SECONDS = 1
# How long we wait for records before we look at the commits that are in progress.
POLL_SECONDS = 0.03

logger = logging.getLogger(__name__)


@dataclass
class _Partition:
    topic: str
    number: int
    # That of the topic in which our position was reached, or None until it has been looked up.
    identity: str | None = None
    # Records that have arrived since the topic's identity was last checked.
    fetched: list[Record] = field(default_factory=list)
    # Records that are ready to be committed, each with the identity of the topic that it is from.
    records: deque[tuple[Record, str]] = field(default_factory=deque)
    # The bytes of both.
    size: int = 0
    # It is for the first `submitted` of `records`, which stay there until they are committed.
    submission: Submission | None = None
    submitted: int = 0
    decided: threading.Event = field(default_factory=threading.Event)
    retry_at: float = 0
    paused: bool = False

    def at(self, offset: int, identity: str = "") -> TopicPartition:
        return TopicPartition(self.topic, self.number, offset, identity)

    def __str__(self) -> str:
        return f"{self.topic}[{self.number}]"


class KafkaConsumer:
    def __init__(self, client: Consumer, topics: kafka_topics.Topics) -> None:
        self._client, self._topics = client, topics
        self._commits = group_commit.of_this_process()
        self._partitions: dict[tuple[str | None, int | None], _Partition] = {}

    def run(self, stopping: threading.Event) -> None:
        self._client.subscribe(
            self._topics.subscribed,
            on_assign=self._take_on,
            on_revoke=self._let_go,
            on_lost=self._let_go,
        )
        while not stopping.is_set():
            for message in self._client.consume(GROUP_EVENTS, POLL_SECONDS):
                self._receive(message)
            self._check_topics()
            for partition in self._partitions.values():
                self._settle(partition)
                self._submit(partition)
                self._limit_memory(partition)
        self._client.close()

    def _receive(self, message: Message) -> None:
        record = kafka_records.read(message)
        if record is None:
            logger.warning("Kafka reports: %s", message.error())
        elif partition := self._partitions.get((message.topic(), message.partition())):
            partition.fetched.append(record)
            partition.size += len(record.value)

    def _check_topics(self) -> None:
        partitions = self._partitions.values()
        identities = self._topics.identify(
            urgent={each.topic for each in partitions if each.fetched or each.identity is None},
            assigned={each.topic for each in partitions},
        )
        try:
            self._look_up_identities([each for each in partitions if each.topic in identities])
            for partition in partitions:
                if partition.topic in identities:
                    self._check(partition, identities[partition.topic])
        except KafkaException as error:
            logger.warning("Our position in Kafka will be checked again: %s", error)

    def _look_up_identities(self, partitions: list[_Partition]) -> None:
        """A partition that has just been assigned goes on from its group's committed offset."""
        if new := [each for each in partitions if each.identity is None]:
            asked = [each.at(0) for each in new]
            for offset in self._client.committed(asked, kafka_topics.TIMEOUT_SECONDS):
                if offset.error:
                    raise KafkaException(offset.error)
                self._partitions[offset.topic, offset.partition].identity = offset.metadata or ""

    def _check(self, partition: _Partition, found: str) -> None:
        known = partition.identity or ""
        if kafka_topics.was_made_again(known, found):
            self._client.seek(partition.at(OFFSET_BEGINNING))
            # By itself, the client commits no offset that is lower than the last.
            self._client.commit(offsets=[partition.at(0, found)], asynchronous=False)
            logger.warning("%s was deleted and made again, and is read from its start", partition)
            partition.size -= sum(len(record.value) for record in partition.fetched)
            partition.fetched.clear()
        # If the topic is gone, what we have fetched is from the one that we knew.
        identity = partition.identity = found or known
        partition.records.extend((record, identity) for record in partition.fetched)
        partition.fetched.clear()

    def _submit(self, partition: _Partition) -> None:
        if partition.submission or not partition.records or time.monotonic() < partition.retry_at:
            return
        if not self._commits.has_room:
            return
        chosen: list[Record] = []
        size = partition.submitted = 0
        for record, _ in partition.records:
            if chosen and (len(chosen) == GROUP_EVENTS or size + len(record.value) > GROUP_BYTES):
                break
            partition.submitted += 1
            if record.event is not None:
                chosen.append(record)
                size += len(record.value)
        if not chosen:
            self._pass_submitted(partition)
            return
        submission = Submission(
            list(map(kafka_records.parse, chosen)),
            size,
            traceparents=[record.traceparent for record in chosen],
            on_done=lambda _: partition.decided.set(),
        )
        partition.decided.clear()
        with suppress(Overloaded):
            # What has failed once could make every group fail, and with it other partitions.
            self._commits.submit(submission, alone=partition.retry_at > 0)
            partition.submission = submission

    def _settle(self, partition: _Partition) -> None:
        submission = partition.submission
        if submission is None or not partition.decided.is_set():
            return
        partition.submission = None
        try:
            if submission.error:
                raise submission.error
            with_events = (record for record, _ in partition.records if record.event is not None)
            for result, record in zip(submission.results, with_events, strict=False):
                if isinstance(result, Exception):
                    kafka_records.reject(record, result)
        except Exception as error:
            logger.warning("Records of %s will be tried again: %s", partition, error)
            db.connection.close()
            partition.retry_at = time.monotonic() + RETRY_SECONDS
            return
        partition.retry_at = 0
        self._pass_submitted(partition)

    def _pass_submitted(self, partition: _Partition) -> None:
        passed = [partition.records.popleft() for _ in range(partition.submitted)]
        partition.size -= sum(len(record.value) for record, _ in passed)
        last, identity = passed[-1]
        if identity == partition.identity:
            # This fails if the partition has just gone to another consumer, which repeats them.
            with suppress(KafkaException):
                self._client.store_offsets(offsets=[partition.at(last.next_offset, identity)])

    def _limit_memory(self, partition: _Partition) -> None:
        count = len(partition.records) + len(partition.fetched)
        full = count > 8 * GROUP_EVENTS or partition.size > 8 * GROUP_BYTES
        if full != partition.paused:
            change = self._client.pause if full else self._client.resume
            change([TopicPartition(partition.topic, partition.number)])
            partition.paused = full

    def _take_on(self, client: Consumer, assigned: list[TopicPartition]) -> None:
        for each in assigned:
            self._partitions[each.topic, each.partition] = _Partition(each.topic, each.partition)

    def _let_go(self, client: Consumer, revoked: list[TopicPartition]) -> None:
        """Finish what is being committed, so that the partition's next owner starts after it."""
        for each in revoked:
            if partition := self._partitions.pop((each.topic, each.partition), None):
                if partition.submission:
                    partition.decided.wait(group_commit.BLOCKED_SECONDS)
                self._settle(partition)
                if partition.paused:
                    client.resume([each])
