"""A real worker with no Redis, which reads the publish queue from the embedded broker."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest
from celery import Celery

from testbed import payment, wait_until
from tests import stored_bodies

pytestmark = pytest.mark.acceptance


@pytest.fixture(scope="module")
def stack(open_embedded_stack):
    with open_embedded_stack() as stack:
        query(
            stack,
            "INSERT INTO merchants_merchant (id, name, email, created_at) "
            "VALUES ('shop', 'Shop', 'webhooks@shop.example', datetime())",
        )
        stack.add("worker")
        yield stack


@pytest.fixture
def app(stack):
    with Celery(set_as_current=False, fixups=[]) as app:
        app.conf.broker_transport = "config.embedded_broker:Transport"
        app.conf.broker_transport_options = {"path": str(stack.folder / "var/broker.sqlite3")}
        app.conf.task_default_queue = "webhooks"
        yield app


def query(stack, statement, *values, file="webhooks.sqlite3"):
    path = stack.folder / "var" / file
    with closing(sqlite3.connect(path, timeout=30, isolation_level=None)) as database:
        return database.execute(statement, values).fetchall()


def on_broker(stack, statement, *values):
    return query(stack, statement, *values, file="broker.sqlite3")


def event(**data):
    return {"merchant": "shop", "type": "payment.captured", "data": payment(**data)}


def bodies(stack, event):
    id = event["data"]["payment_id"]
    found = stored_bodies.where(stack, "payment_id = ?", id, query=partial(query, stack))
    return list(map(json.loads, found))


def published(stack, event):
    [body] = wait_until(lambda: bodies(stack, event), explain=stack.logs)
    return body


def test_a_batch_with_what_looks_like_one_of_kombus_types_goes_out(stack, app):
    events = [event(), event(fee={"__type__": "money", "__value__": "1"}), event()]

    app.send_task("webhooks.publish_batch", kwargs={"events": events})

    assert [published(stack, each)["data"] for each in events] == [each["data"] for each in events]


def test_what_cannot_be_decoded_or_routed_is_kept_with_its_bytes(stack, app):
    app.send_task("webhooks.publish", kwargs=event(), serializer="pickle")
    app.send_task("webhooks.publsh", kwargs=event())
    on_broker(stack, "INSERT INTO message VALUES ('webhooks', ?)", b"\xff pay 42")

    kept = partial(stored_bodies.rejected, stack, query=partial(query, stack))
    wait_until(lambda: len(kept()) == 3, explain=stack.logs)
    reasons, _, messages, _ = zip(*kept(), strict=True)
    assert "application/x-python-serialize" in " ".join(reasons)
    assert "webhooks.publsh" in " ".join(reasons)
    assert b"\xff pay 42" in messages
    wait_until(lambda: not on_broker(stack, "SELECT id FROM taken_publish"))


def test_a_countdown_outlives_its_worker(stack, app):
    later, now, due = event(), event(), datetime.now(UTC) + timedelta(seconds=3)
    app.send_task("webhooks.publish", kwargs=later, eta=due)
    app.send_task("webhooks.publish", kwargs=now)
    assert published(stack, now)

    stack["worker"].kill()
    stack.add("worker")

    assert datetime.fromisoformat(published(stack, later)["time"]) > due - timedelta(milliseconds=1)


def test_a_second_worker_takes_over_with_what_the_first_had_taken(stack, app):
    first = stack["worker"]
    stack.add("worker")
    events = [event(), event()]
    with closing(sqlite3.connect(stack.folder / "var/webhooks.sqlite3", timeout=30)) as holder:
        holder.execute("BEGIN IMMEDIATE")
        app.send_task("webhooks.publish", kwargs=events[0])
        wait_until(lambda: not on_broker(stack, "SELECT 1 FROM message WHERE queue = 'webhooks'"))
        first.kill()
        app.send_task("webhooks.publish", kwargs=events[1])

    assert all(published(stack, each) for each in events)
    latest = query(stack, "SELECT payment_id FROM webhooks_event ORDER BY accepted_at")[-2:]
    assert latest == [(each["data"]["payment_id"],) for each in events]
