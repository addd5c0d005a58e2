"""Publish tasks are accepted in the queue's order, through failures and changes of worker."""

import json
from contextlib import contextmanager

import pytest
from celery import Celery

from testbed import Redis, payment, wait_until
from tests.acceptance.faults import database_away, key_held

# While `refusal` has a row, it fails each insert of an event whose `order_id` is that row's.
REFUSING_TRIGGER = """
CREATE TABLE refusal (order_id text, code text);
CREATE SEQUENCE refusals;
CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE found_code text := (SELECT code FROM refusal WHERE order_id = NEW.order_id);
BEGIN
    IF found_code IS NULL THEN RETURN NEW; END IF;
    PERFORM nextval('refusals');
    RAISE EXCEPTION 'refused' USING ERRCODE = found_code;
END $$;
CREATE TRIGGER refuse BEFORE INSERT ON webhooks_event FOR EACH ROW EXECUTE FUNCTION refuse();
"""


@pytest.fixture(scope="module")
def broker():
    with Redis() as server:
        yield server


@pytest.fixture(scope="module")
def stack(open_stack, broker):
    with open_stack(broker) as stack:
        stack.query(REFUSING_TRIGGER)
        stack.start("web", "dispatcher", "worker", release=False)
        yield stack


@pytest.fixture
def app(broker):
    with Celery(broker=broker.url(), set_as_current=False, fixups=[]) as app:
        app.conf.task_default_queue = "webhooks"
        yield app


def numbered(merchant, *numbers):
    return [merchant.event(data=payment(order_id=f"{merchant.id}:{n}")) for n in numbers]


def enqueue(broker, events):
    """In one step, so that the worker finds them together."""
    broker.command("LPUSH", "webhooks", *map(json.dumps, events))


def accepted(stack, merchant):
    found = "SELECT order_id FROM webhooks_event WHERE merchant_id = %s ORDER BY accepted_at"
    return [int(id.split(":")[1]) for (id,) in stack.query(found, [merchant.id])]


def wait_for(stack, merchant, count, timeout=30):
    wait_until(lambda: len(accepted(stack, merchant)) >= count, timeout=timeout, explain=stack.logs)
    return accepted(stack, merchant)


@contextmanager
def refused(stack, event, code):
    """Yields a function that waits until the database has refused the event that many times."""
    stack.query("SELECT setval('refusals', 1)")
    stack.query("INSERT INTO refusal VALUES (%s, %s)", [event["data"]["order_id"], code])
    count = "SELECT last_value - 1 FROM refusals"
    try:
        yield lambda times: wait_until(lambda: stack.query(count)[0][0] >= times)
    finally:
        stack.query("DELETE FROM refusal")


def test_an_ordered_endpoint_gets_a_payments_tasks_in_order_across_a_database_error(
    stack, app, merchant, receiver
):
    merchant.create_endpoint(receiver.url(), ordered=True)
    failed = merchant.event(type="payment.failed", data=payment(payment_id="p", order_id="first"))
    captured = merchant.event(type="payment.captured", data=payment(payment_id="p"))

    with refused(stack, failed, "40001") as wait_for_refusals:
        app.send_task("webhooks.publish", kwargs=failed)
        wait_for_refusals(1)
        app.send_task("webhooks.publish", kwargs=captured)
        wait_for_refusals(3)

    types = [request.json()["type"] for request in receiver.wait_for(2)]
    assert types == ["payment.failed", "payment.captured"]


@pytest.mark.parametrize("code", ["57014", "53200"], ids=["time-out", "out of memory"])
def test_a_failure_holds_back_only_its_merchants_later_events(stack, broker, merchant, code):
    other = stack.platform.create_merchant()
    ours, theirs = numbered(merchant, *range(1200)), numbered(other, 0, 1, 2)

    with refused(stack, ours[2], code):
        batch = {"events": [ours[1], ours[2], theirs[0], ours[3]]}
        enqueue(broker, [ours[0], batch, theirs[1], *ours[4:], theirs[2]])

        assert wait_for(stack, other, 3) == [0, 1, 2]
        assert wait_for(stack, merchant, 2) == [0, 1]

    assert wait_for(stack, merchant, 1200) == list(range(1200))
    wait_until(lambda: not broker.command("HLEN", "webhooks:publish:messages"))
    assert not stack.query("SELECT id FROM webhooks_rejectedpublish")


def test_a_held_idempotency_key_holds_back_only_its_merchant(stack, broker, merchant):
    other = stack.platform.create_merchant()
    contested, later = numbered(merchant, 0, 1)
    contested["idempotency_key"] = "contested"

    with key_held(stack, contested):
        for number, event in enumerate([contested, later]):
            enqueue(broker, [event, *numbered(other, number)])
            wait_for(stack, other, number + 1)
        assert not accepted(stack, merchant)

    assert wait_for(stack, merchant, 2) == [0, 1]


def test_tasks_wait_in_their_places_while_the_database_is_away(postgres, stack, broker, merchant):
    events = numbered(merchant, *range(1500))

    with database_away(postgres, stack):
        enqueue(broker, events[:1])
        wait_until(lambda: "The database is unavailable" in stack["worker"].log())
        enqueue(broker, events[1:])

    assert wait_for(stack, merchant, 1500) == list(range(1500))


def test_a_full_redis_is_still_emptied(stack, broker, merchant):
    tomorrow = {"task": "webhooks.publish", "kwargs": merchant.event(), "eta": "2999-01-01"}
    stack["worker"].freeze()
    try:
        enqueue(broker, [tomorrow, *numbered(merchant, *range(600))])
        broker.command("CONFIG", "SET", "maxmemory", 1)
        stack["worker"].thaw()

        assert wait_for(stack, merchant, 600) == list(range(600))
    finally:
        broker.command("CONFIG", "SET", "maxmemory", 0)


def test_a_second_worker_takes_over_from_a_frozen_one_with_its_messages_first(
    stack, broker, merchant
):
    first = stack["worker"]
    second = stack.add("worker")
    events = numbered(merchant, *range(30))

    with refused(stack, events[0], "40001") as wait_for_refusals:
        enqueue(broker, events[:10])
        wait_for_refusals(2)
        first.freeze()
        enqueue(broker, events[10:20])
    assert wait_for(stack, merchant, 20) == list(range(20))

    first.thaw()
    assert second.stop() == 0
    enqueue(broker, events[20:])
    assert wait_for(stack, merchant, 30) == list(range(30))
