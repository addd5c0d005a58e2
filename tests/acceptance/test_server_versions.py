"""A payment gets through on the servers of this run, and one that is too old is refused by name."""

import re

import pytest
from celery import Celery

from testbed import Postgres, Relay, Stack, conda, production_environment
from tests.acceptance.deliveries import wait_for_count
from tests.steps import signed_with


def refusal(stack, name):
    """The one line with which that process ends."""
    process = stack.add(name, wait=False)
    assert process.wait(timeout=90) == 1
    [line] = process.log().splitlines()
    return line


def test_payments_are_delivered_and_stored_in_their_days_partitions(stack, merchant, receiver):
    secret = merchant.create_endpoint(receiver.url())["secret"]
    receiver.answer(500, 200)

    merchant.publish()
    with Celery(broker=stack.environment["REDIS_URL"], set_as_current=False, fixups=[]) as app:
        app.send_task("webhooks.publish", kwargs=merchant.event(), queue="webhooks")

    wait_for_count(merchant, "DELIVERED", 2)
    assert [signed_with(request, secret) for request in receiver.requests] == [True] * 3
    tables = stack.query(
        "SELECT e.tableoid::regclass, d.tableoid::regclass, a.tableoid::regclass"
        " FROM webhooks_event e JOIN webhooks_delivery d ON d.event_id = e.id"
        " JOIN webhooks_attempt a ON a.delivery_id = d.id WHERE e.merchant_id = %s",
        [merchant.id],
    )
    assert tables
    assert all(re.search(r"_\d{8}$", name) for row in tables for name in row), tables


def test_an_old_postgresql_is_refused_by_the_release_step(redis_server, ca):
    with (
        Postgres(version=13) as postgres,
        Stack(production_environment(postgres.url(), redis_server.url(), ca)) as stack,
    ):
        assert "PostgreSQL 14 or later is required (found 13." in refusal(stack, "release")


def test_an_old_sqlite_is_refused_only_where_it_is_used(open_stack, redis_server):
    needed = "SQLite 3.35 or later is needed, and this Python has 3.34"
    with open_stack(redis_server, LD_PRELOAD=conda.sqlite_preload("sqlite=3.34")) as stack:
        stack.manage("check")

        del stack.environment["REDIS_URL"]
        assert needed in refusal(stack, "worker")

        stack.commands["demo"] = "python manage.py serve --demo --once"
        assert needed in refusal(stack, "demo")


def test_a_redis_that_says_it_is_6_0_is_refused(open_stack, redis_server):
    def as_6_0(data):
        return re.sub(rb"redis_version:\d\.\d", b"redis_version:6.0", data)

    with (
        Relay(redis_server.port, as_6_0) as relay,
        open_stack(redis_server, REDIS_URL=f"redis://127.0.0.1:{relay.port}") as stack,
    ):
        assert re.search(r"Redis 6\.0\.\d+\. Redis 6\.2 or later", refusal(stack, "worker"))
        with pytest.raises(RuntimeError, match=r"Redis 6\.2 or later"):
            stack.manage("check", "--deploy", "--fail-level", "WARNING")
