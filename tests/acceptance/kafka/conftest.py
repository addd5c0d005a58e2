"""The consumer against a real broker. Each test has its own topic and group."""

import json

import pytest

from testbed import Kafka, Redis, payment, wait_until
from tests import stored_bodies


@pytest.fixture(scope="package")
def kafka(ca):
    with Kafka(ca) as broker:
        yield broker


@pytest.fixture(scope="package")
def stack(open_stack):
    with Redis() as redis, open_stack(redis) as stack:
        stack.start("web", release=False)
        yield stack


@pytest.fixture
def topic(kafka):
    return kafka.create_topic(partitions=2)


@pytest.fixture
def start_consumer(stack, kafka, topic):
    started = []

    def start(**variables):
        usual = {"KAFKA_BOOTSTRAP_SERVERS": kafka.address, "KAFKA_GROUP_ID": topic}
        started.append(stack.add("kafka", **usual | {"KAFKA_TOPICS": topic} | variables))
        return started[-1]

    yield start
    for consumer in started:
        consumer.kill()


@pytest.fixture
def produce(kafka, topic, merchant):
    """A number stands for a payment of that amount, and anything else is sent as it is."""
    usual = kafka.producer()

    def produce(*values, partition=None, producer=usual):
        for value in values:
            to = partition
            if isinstance(value, int):
                to = value % 2 if to is None else to
                value = json.dumps(merchant.event(data=payment(amount=value)))  # noqa: PLW2901
            producer.produce(topic, value, partition=to or 0)
        assert producer.flush(60) == 0

    return produce


@pytest.fixture
def accepted(stack, merchant):
    """Waits for that many events, and returns their amounts in the order of acceptance."""

    def amounts():
        bodies = stored_bodies.where(stack, "merchant_id = %s", merchant.id)
        return [json.loads(body)["data"]["amount"] for body in bodies]

    def wait(count):
        wait_until(lambda: len(amounts()) >= count, timeout=60, interval=0.2, explain=stack.logs)
        return amounts()

    return wait
