"""Alerts about events that wait for us in Redis, in Kafka or in an outbox."""

from functools import partial

from webhooks.operations import service_status
from webhooks.operations.findings import Alert, Findings, stalled
from webhooks.publishing.outbox import leases
from webhooks.reporting import heartbeats, unread_sources

# This many waiting records are an alert.
KAFKA_LAG = 10_000
# So is a row that has waited for this long.
OUTBOX_LAG_SECONDS = 60


def _kafka_lagging() -> Findings:
    lag = service_status.kafka_lag()
    return {"": f"Records waiting in Kafka: {lag:,}."} if lag >= KAFKA_LAG else {}


def _outboxes_lagging() -> Findings:
    return {
        name: f"The outbox {name} is {lag:,.0f} s behind."
        for name, lag in leases.lag_seconds().items()
        if lag >= OUTBOX_LAG_SECONDS
    }


ALERTS = (
    Alert(
        "WebhooksTasksUnread",
        "Publish tasks are in a list that we do not read",
        partial(unread_sources.current, unread_sources.Kind.REDIS_LIST),
        "Their publisher has not been told. Make its `global_keyprefix` and REDIS_KEY_PREFIX the "
        "same, and check its `sep` and its queue's name. Then move the tasks to our list.",
    ),
    Alert(
        "WebhooksKafkaTopicUnread",
        "A Kafka topic cannot be read",
        partial(unread_sources.current, unread_sources.Kind.KAFKA_TOPIC),
        "Correct KAFKA_TOPICS, create the topic, or give our login access to it. Other topics are "
        "still read.",
    ),
    Alert(
        "WebhooksKafkaStalled",
        "No Kafka consumer is running",
        partial(stalled, heartbeats.KAFKA),
        "Records wait in Kafka. Read the consumer's log: it may be unable to reach the brokers.",
    ),
    Alert(
        "WebhooksKafkaLagging",
        "Kafka records are waiting",
        _kafka_lagging,
        "This is expected while a consumer catches up. Otherwise read its log, or add another.",
    ),
    Alert(
        "WebhooksOutboxUnread",
        "An outbox cannot be read",
        partial(unread_sources.current, unread_sources.Kind.OUTBOX),
        "Its rows wait in the publisher's database, and other outboxes are still read. Once the "
        "cause is gone, reading goes on by itself.",
    ),
    Alert(
        "WebhooksOutboxStalled",
        "No outbox reader is running",
        partial(stalled, heartbeats.OUTBOX),
        "Rows wait in the publishers' databases. Read the reader's log and restart it.",
    ),
    Alert(
        "WebhooksOutboxLagging",
        "An outbox is behind",
        _outboxes_lagging,
        "This is expected while a reader catches up. Otherwise read its log, and look for a long "
        "transaction in the publisher's database.",
    ),
)
