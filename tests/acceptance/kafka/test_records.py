"""What becomes of each kind of record."""

import json
from functools import partial

from testbed import payment, wait_until
from tests import stored_bodies
from tests.acceptance.kafka.readings import committed, each_once_in_order


def test_a_new_group_starts_from_the_earliest_record(produce, start_consumer, accepted):
    produce(*range(1500))

    start_consumer()

    assert each_once_in_order(accepted(1500), 1500)


def test_a_record_keeps_its_digits_and_its_own_key(produce, start_consumer, accepted, merchant):
    data = '{"payment_id":"pay_1","amount":7,"currency":"EUR","rate":10.10}'
    event = merchant.event(idempotency_key="own", external_id="msg_1", data="DATA")
    value = json.dumps(event).replace('"DATA"', data)
    start_consumer()

    produce(value, value, 8, partition=0)

    assert accepted(2) == [7, 8]
    assert len(merchant.all("/events", external_id="msg_1")) == 1
    assert data in merchant.request("GET", f"/events/{merchant.all('/events')[-1]['id']}").text


def test_a_bad_record_is_kept_and_blocks_nothing(stack, topic, produce, start_consumer, accepted):
    unknown = json.dumps({"merchant": "nobody", "type": "payment.captured", "data": payment()})
    bad = [b"\xff\x00 not JSON", b"[]", unknown.encode(), b" " * 300_000 + b"{}", b""]
    start_consumer()

    produce(1, *bad, 2, partition=0)

    assert accepted(2) == [1, 2]
    kept = partial(stored_bodies.rejected, stack, "task_id LIKE %s", f"kafka:{topic}:%")
    wait_until(lambda: len(kept()) == 5)
    reasons = {raw: reason for reason, _, raw, _ in kept()}
    assert reasons.keys() == set(bad)
    assert "no merchant 'nobody'" in reasons[unknown.encode()]


def test_debeziums_records_are_events_and_tombstones_are_passed_over(
    stack, kafka, topic, merchant, produce, start_consumer, accepted
):
    def text(amount, **data):
        event = json.dumps(merchant.event(data=payment(amount=amount, rate="RATE", **data)))
        return event.replace('"RATE"', "10.10")

    schema = json.dumps({"type": "string", "optional": True, "name": "io.debezium.data.Json"})
    start_consumer()

    produce(
        json.dumps(text(1)),
        None,
        f'{{"schema":{schema},"payload":{json.dumps(text(2))}}}',
        f'{{"schema":{{"type":"struct"}},"payload":{text(3)}}}',
        '{"schema":null,"payload":null}',
        # Only its escapes take this one past the limit on an event's size.
        json.dumps(text(4, note='"' * 100_000)),
        None,
    )

    assert accepted(4) == [1, 2, 3, 4]
    wait_until(lambda: committed(kafka, topic).offset == 7)
    for event in merchant.all("/events"):
        assert '"rate": 10.10' in merchant.request("GET", f"/events/{event['id']}").text
    kept = "SELECT reason FROM webhooks_rejectedpublish WHERE task_id LIKE %s"
    assert not stack.query(kept, [f"kafka:{topic}:%"])


def test_an_aborted_transaction_leaves_no_event_and_no_lag(
    stack, kafka, topic, produce, start_consumer, accepted
):
    consumer = start_consumer()
    producer = kafka.producer({"transactional.id": topic})
    producer.init_transactions(60)
    producer.begin_transaction()
    produce(1, partition=0, producer=producer)
    producer.commit_transaction(60)

    producer.begin_transaction()
    produce(*range(10_000), partition=0, producer=producer)
    producer.abort_transaction(60)

    # Each transaction ends with a marker, which has an offset too.
    wait_until(lambda: committed(kafka, topic).offset == 10_003, explain=consumer.tail)
    [(passed_at,)] = stack.query("SELECT now()")
    lag = "SELECT lag FROM webhooks_heartbeat WHERE role = 'kafka' AND seen_at > %s"
    assert wait_until(lambda: stack.query(lag, [passed_at])) == [(0,)]
    assert accepted(1) == [1]
