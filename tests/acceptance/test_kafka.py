"""The consumer against a real broker. Each test has its own topic and group."""

import json
import re
from contextlib import closing

import psycopg2
import pytest

from testbed import Kafka, Redis, payment, wait_until
from testbed.postgres import query
from testbed.stack import CHECKOUT
from tests.acceptance.faults import database_away, key_held, warnings_in
from webhooks.models.compression import decompress_all


@pytest.fixture(scope="module")
def kafka(ca):
    with Kafka(ca) as broker:
        yield broker


@pytest.fixture(scope="module")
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
        started.append(stack.add("kafka", KAFKA_TOPICS=topic, **usual | variables))
        return started[-1]

    yield start
    for consumer in started:
        consumer.kill()


@pytest.fixture
def produce(kafka, topic, merchant):
    """A number stands for a payment of that amount, and anything else is sent as it is."""
    producer = kafka.producer()

    def produce(*values, partition=None):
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
        bodies = "SELECT body FROM webhooks_event WHERE merchant_id = %s ORDER BY accepted_at"
        stored = [body for (body,) in stack.query(bodies, [merchant.id])]
        return [json.loads(body)["data"]["amount"] for body in decompress_all(stored)]

    def wait(count):
        wait_until(lambda: len(amounts()) >= count, timeout=60, interval=0.2, explain=stack.logs)
        return amounts()

    return wait


def each_once_in_order(amounts, count):
    return [[n for n in amounts if n % 2 == partition] for partition in (0, 1)] == [
        list(range(partition, count, 2)) for partition in (0, 1)
    ]


def metric(stack, name):
    lines = stack.platform.request("GET", f"{stack.url}/metrics").text.splitlines()
    return next((float(line.split()[-1]) for line in lines if line.startswith(name)), None)


def test_a_new_group_starts_from_the_earliest_record(produce, start_consumer, accepted):
    produce(*range(1500))

    start_consumer()

    assert each_once_in_order(accepted(1500), 1500)


def test_a_record_keeps_its_digits_and_its_own_key(produce, start_consumer, accepted, merchant):
    data = '{"payment_id":"pay_1","amount":7,"currency":"EUR","rate":10.10}'
    value = json.dumps(merchant.event(idempotency_key="own", data="DATA")).replace('"DATA"', data)
    start_consumer()

    produce(value, value, 8, partition=0)

    assert accepted(2) == [7, 8]
    assert data in merchant.request("GET", f"/events/{merchant.all('/events')[-1]['id']}").text


def test_a_bad_record_is_kept_and_blocks_nothing(stack, topic, produce, start_consumer, accepted):
    unknown = json.dumps({"merchant": "nobody", "type": "payment.captured", "data": payment()})
    bad = [b"\xff\x00 not JSON", b"[]", unknown.encode(), b" " * 300_000 + b"{}", None]
    start_consumer()

    produce(1, *bad, 2, partition=0)

    assert accepted(2) == [1, 2]
    kept = "SELECT message, reason FROM webhooks_rejectedpublish WHERE task_id LIKE %s"
    wait_until(lambda: len(stack.query(kept, [f"kafka:{topic}:%"])) == 5)
    reasons = {bytes(raw): reason for raw, reason in stack.query(kept, [f"kafka:{topic}:%"])}
    assert reasons.keys() == {value or b"" for value in bad}
    assert "no merchant 'nobody'" in reasons[unknown.encode()]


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


def test_tls_and_sasl(kafka, produce, start_consumer, accepted):
    produce(1)
    wrong = start_consumer(**kafka.secure_variables | {"KAFKA_SASL_PASSWORD": "mistyped"})
    untrusted = start_consumer(**kafka.secure_variables | {"KAFKA_SSL_CA_LOCATION": ""})
    wait_until(lambda: "Authentication failed" in wrong.log(), explain=wrong.tail)
    wait_until(lambda: "certificate verify failed" in untrusted.log(), explain=untrusted.tail)
    assert "mistyped" not in wrong.log()

    start_consumer(**kafka.secure_variables)

    assert accepted(1) == [1]


def test_a_missing_setting_is_named(stack):
    consumer = stack.add("kafka", wait=False)

    assert consumer.wait() == 1
    assert "Set KAFKA_BOOTSTRAP_SERVERS." in consumer.log()


def test_the_guides_outbox_relay(postgres, kafka, topic, merchant, start_consumer, accepted):
    section = (CHECKOUT / "docs/platform-guide.md").read_text().split("### From an outbox table")[1]
    table, program = re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)[:2]
    exec(program, names := {})
    database = postgres.create_database()
    query(database, table)
    event = merchant.event(idempotency_key="capture_1", data=payment(amount=5))
    query(database, "INSERT INTO outbox VALUES (DEFAULT, 'pay_1', %s)", [json.dumps(event)])
    start_consumer()

    with closing(psycopg2.connect(database)) as connection:
        names["relay"](connection, kafka.producer(), topic)

    assert accepted(1) == [5]
    assert not query(database, "SELECT id FROM outbox")
