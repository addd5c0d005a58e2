"""Outages, rebalances, and topics that are missing or made again."""

import json
from contextlib import closing

import pytest

from testbed import payment, wait_until
from tests.acceptance.alerts import findings
from tests.acceptance.faults import database_away, key_held, warnings_in
from tests.acceptance.kafka.readings import committed, each_once_in_order, metric


@pytest.mark.parametrize("count", [3, 5, 8])
def test_a_topic_that_is_made_again_is_read_from_its_start(
    kafka, topic, produce, start_consumer, accepted, count
):
    consumer = start_consumer()
    produce(*range(5), partition=0)
    wait_until(lambda: committed(kafka, topic).offset == 5)

    # Frozen, it cannot happen to see the moment at which there is no topic.
    consumer.freeze()
    kafka.delete_topic(topic)
    kafka.create_topic(partitions=2, name=topic)
    produce(*range(5, 5 + count), partition=0, producer=kafka.producer())
    consumer.thaw()

    assert accepted(5 + count) == list(range(5 + count))
    wait_until(lambda: committed(kafka, topic).offset == count, explain=consumer.tail)


def test_an_offset_that_was_committed_for_the_deleted_topic_is_not_trusted(
    kafka, topic, produce, start_consumer, accepted
):
    consumer = start_consumer()
    produce(*range(5), partition=0)
    wait_until(lambda: committed(kafka, topic).offset == 5)
    old = committed(kafka, topic)
    assert consumer.stop() == 0
    kafka.delete_topic(topic)
    kafka.create_topic(partitions=2, name=topic)
    produce(*range(5, 13), partition=0, producer=kafka.producer())
    with closing(kafka.consumer(group=topic)) as late:
        late.commit(offsets=[old], asynchronous=False)

    start_consumer()

    assert accepted(13) == list(range(13))


def test_a_misspelt_topic_is_an_alert_and_the_others_are_read(
    stack, kafka, topic, merchant, produce, start_consumer, accepted
):
    start_consumer(KAFKA_TOPICS=f"{topic},{topic}-refnuds")
    produce(1)

    assert accepted(1) == [1]
    wait_until(lambda: metric(stack, 'webhooks_unread_sources{kind="kafka_topic"}') == 1)
    assert f"'{topic}-refnuds' cannot be read" in findings(stack, "WebhooksKafkaTopicUnread")

    missing, producer = kafka.create_topic(name=f"{topic}-refnuds"), kafka.producer()
    producer.produce(missing, json.dumps(merchant.event(data=payment(amount=2))))
    assert producer.flush(60) == 0
    assert accepted(2) == [1, 2]


def test_a_held_key_stops_only_its_partition(stack, merchant, produce, start_consumer, accepted):
    contested = merchant.event(idempotency_key="contested", data=payment(amount=0))
    start_consumer()
    with key_held(stack, contested):
        produce(json.dumps(contested), 2, 4, partition=0)
        produce(1, 3)

        assert accepted(2) == [1, 3]
        wait_until(lambda: metric(stack, "webhooks_kafka_lag") == 3, interval=0.5)
        assert metric(stack, 'webhooks_processes{role="kafka"}') >= 1

    assert accepted(5) == [1, 3, 0, 2, 4]


def test_rebalances_lose_and_double_nothing(stack, produce, start_consumer, accepted):
    first = start_consumer()
    with stack.slow_commits(0.5):
        produce(*range(8000))
        accepted(1)
        second = start_consumer()
        stack.wait_for_slow_commit("kafka")
        assert first.stop() == 0
    produce(*range(8000, 8010))

    assert each_once_in_order(accepted(8010), 8010)
    assert second.running


def test_outages_lose_and_double_nothing(postgres, stack, kafka, produce, start_consumer, accepted):
    consumer = start_consumer(LOG_LEVEL="DEBUG")
    produce(*range(10))
    accepted(10)

    with database_away(postgres, stack):
        produce(*range(10, 20))
        wait_until(lambda: "will be tried again" in consumer.log())
        kafka.kill()
    kafka.start()
    produce(*range(20, 30))

    assert each_once_in_order(accepted(30), 30)


def test_an_outage_is_logged_as_its_start_and_its_end(kafka, produce, start_consumer, accepted):
    consumer = start_consumer()
    produce(1)
    accepted(1)

    kafka.kill()
    kafka.start()
    wait_until(lambda: "is back" in consumer.log(), timeout=90)

    assert warnings_in(consumer.log()) == ["Kafka is unavailable", "Kafka is back after"]
