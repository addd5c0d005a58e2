"""The process that `start kafka` runs: its settings, its heartbeat and its shutdown."""

import json
import logging
from typing import Any

from confluent_kafka import Consumer, KafkaException
from confluent_kafka.admin import AdminClient
from django import db
from django.conf import settings
from django.core.management import CommandError

from webhooks.operations import outage_log
from webhooks.processes import stop_on_signals, tune_interpreter
from webhooks.publishing.kafka_consumer import KafkaConsumer
from webhooks.publishing.kafka_topics import Topics
from webhooks.reporting import heartbeats

# The client's settings that operators may change.
_DEFAULTS: dict[str, Any] = {
    "auto.offset.reset": "earliest",
    "auto.commit.interval.ms": 1000,
    # The partitions of a consumer that was killed move after this long.
    "session.timeout.ms": 10_000,
    "topic.metadata.refresh.interval.ms": 10_000,
    # With the defaults, a full queue or a resumed partition waits a second for its next fetch.
    "fetch.wait.max.ms": 100,
    "fetch.queue.backoff.ms": 50,
    "queued.max.messages.kbytes": 8192,
}
# Those that they may not.
_REQUIRED: dict[str, Any] = {
    # An offset is stored only once its record is committed. The client then sends it on.
    "enable.auto.offset.store": False,
    "enable.auto.commit": True,
    # A record of an aborted transaction tells of a payment that did not happen.
    "isolation.level": "read_committed",
    # Only a partition's end takes our offset past such records, if none follow them.
    "enable.partition.eof": True,
    # The heartbeat and the lag come from these reports.
    "statistics.interval.ms": 1000,
}

logger = logging.getLogger(__name__)


def run() -> None:
    for name in ("KAFKA_BOOTSTRAP_SERVERS", "KAFKA_TOPICS"):
        if not getattr(settings, name):
            raise CommandError(f"Set {name}.")
    stopping = stop_on_signals()
    consumer, admin = _connect()
    tune_interpreter()
    logger.info("The Kafka consumer is ready.")
    KafkaConsumer(consumer, Topics(admin, settings.KAFKA_TOPICS)).run(stopping)


def _connect() -> tuple[Consumer, AdminClient]:
    options = settings.KAFKA_SECRET_OPTIONS
    if fixed := sorted(options.keys() & _REQUIRED.keys()):
        raise CommandError(f"The Kafka option {fixed[0]} cannot be changed: we rely on its value.")
    defaults = _DEFAULTS | _from_settings()
    if options.get("group.protocol") == "consumer":
        del defaults["session.timeout.ms"]  # With this protocol the broker decides it.
    reports = {"stats_cb": _pulse, "logger": logging.getLogger("librdkafka")}
    try:
        consumer = Consumer(defaults | options | _REQUIRED | reports)
        # It would only repeat what the consumer logs.
        return consumer, AdminClient(defaults | options | {"log_level": 0})
    except KafkaException as error:
        raise CommandError(f"The Kafka settings are not valid: {error.args[0].str()}") from None


def _from_settings() -> dict[str, Any]:
    uses_sasl = settings.KAFKA_SECURITY_PROTOCOL.startswith("SASL")
    given = {
        "bootstrap.servers": ",".join(settings.KAFKA_BOOTSTRAP_SERVERS),
        "group.id": settings.KAFKA_GROUP_ID,
        "security.protocol": settings.KAFKA_SECURITY_PROTOCOL,
        "sasl.mechanism": uses_sasl and settings.KAFKA_SASL_MECHANISM,
        "sasl.username": settings.KAFKA_SASL_USERNAME,
        "sasl.password": settings.KAFKA_SASL_PASSWORD,
        "ssl.ca.location": settings.KAFKA_SSL_CA_LOCATION,
        "ssl.certificate.location": settings.KAFKA_SSL_CERTIFICATE_LOCATION,
        "ssl.key.location": settings.KAFKA_SSL_KEY_LOCATION,
    }
    return {name: value for name, value in given.items() if value}


def _pulse(statistics_json: str) -> None:
    """A consumer that cannot reach its group writes no heartbeat."""
    statistics = json.loads(statistics_json)
    group = statistics.get("cgrp", {})
    if (group.get("state"), group.get("join_state")) != ("up", "steady"):
        outage_log.kafka_is_up.clear()
        return
    outage_log.kafka_is_up.set()
    lag = sum(
        max(partition["ls_offset"] - _position(partition), 0)
        for topic in statistics["topics"].values()
        for partition in topic["partitions"].values()
        if partition["desired"]
    )
    db.close_old_connections()
    heartbeats.pulse(heartbeats.KAFKA, lag)


def _position(partition: dict[str, int]) -> int:
    """The first offset that has not been accepted. One that is not known is negative."""
    return max(partition["stored_offset"], partition["committed_offset"], partition["lo_offset"], 0)
