"""Stops with real dispatchers, and with nothing else but the database."""

import threading
import time

import pytest
from payment_webhooks.client import PlatformClient

from testbed import Answer, Redis, wait_until
from tests.acceptance.deliveries import wait_for_count
from tests.acceptance.long_attempts import lengthen_attempts

STARTED_BETWEEN = """
SELECT count(*) FROM webhooks_delivery
WHERE event_id = ANY(%s::uuid[]) AND first_attempt_at BETWEEN to_timestamp(%s) AND to_timestamp(%s)
"""


@pytest.fixture(scope="module")
def broker():
    with Redis() as server:
        yield server


@pytest.fixture(scope="module")
def stack(open_stack, broker):
    with open_stack(broker, WEBHOOKS_DISPATCHERS="1") as stack:
        lengthen_attempts(stack, "dispatcher")
        stack.start("web", "dispatcher", "dispatcher", release=False)
        yield stack


def waiting(stack, stop):
    return next(
        each["waiting"] for each in stack.platform.all("/stops") if each["id"] == stop["id"]
    )


def test_within_a_second_no_request_starts_and_other_events_go_on(stack, merchant, make_receiver):
    receivers = [make_receiver() for _ in range(4)]
    # At this rate the backlog lasts for 40 s, so the stop comes in the middle of it.
    endpoints = [merchant.create_endpoint(each.url(), rate_limit=5) for each in receivers]
    captured = merchant.publish_many(200)
    for receiver in receivers:
        receiver.wait_for(2)

    stop = stack.platform.post("/stops", reason="Wrong", type="payment.captured")
    answered_at = time.time()
    wait_until(lambda: waiting(stack, stop) + sum(len(r.requests) for r in receivers) == 800)
    failed = merchant.publish(type="payment.failed")
    wait_until(lambda: all(failed in {r.event_id for r in each.requests} for each in receivers))

    assert waiting(stack, stop) > 0
    for endpoint in endpoints:
        merchant.patch(f"/endpoints/{endpoint['id']}", rate_limit=200)
    lifted_at = time.time()
    stack.platform.call("DELETE", f"/stops/{stop['id']}")
    wait_for_count(merchant, "DELIVERED", 804)
    assert stack.query(STARTED_BETWEEN, [captured, 0, answered_at]) != [(0,)]
    assert stack.query(STARTED_BETWEEN, [captured, answered_at + 1, lifted_at]) == [(0,)]
    for each in receivers:
        assert sorted(request.event_id for request in each.requests) == sorted([*captured, failed])


def test_a_request_that_was_waiting_for_its_token_does_not_start(
    stack, merchant, receiver, make_receiver
):
    issuer, gate = make_receiver(), threading.Event()
    issuer.answer(Answer(body=b'{"access_token": "t", "token_type": "Bearer"}', gate=gate))
    client = {"token_url": issuer.url(), "client_id": "payments", "client_secret": "secret"}
    merchant.create_endpoint(receiver.url(), oauth=client)
    captured, failed = merchant.publish(), merchant.publish(type="payment.failed")
    issuer.wait_for(1)

    platform = PlatformClient(stack.platform.key, stack.url)
    stop = platform.create_stop("Wrong", type="payment.captured", merchant=merchant.id)
    threading.Timer(1, gate.set).start()
    wait_until(lambda: receiver.requests and (waiting(stack, stop) or receiver.requests[1:]))

    assert [request.event_id for request in receiver.requests] == [failed]
    assert list(platform.list_stops()) == [stop | {"waiting": 1}]
    platform.lift_stop(stop["id"])
    assert receiver.wait_for(2)[1].event_id == captured
    wait_for_count(merchant, "DELIVERED", 2)
    assert [each["attempt_count"] for each in merchant.deliveries()] == [1, 1]


def test_the_command_needs_no_web_worker_or_redis(stack, broker, merchant, receiver):
    """It ends the module's web and Redis, so it comes last."""
    merchant.create_endpoint(receiver.url(), rate_limit=1)
    merchant.publish_many(300)
    stack["web"].kill()
    broker.process.kill()

    id = stack.manage("stops", "add", "--reason", "Wrong").split()[-1]
    wait_until(lambda: f": {300 - len(receiver.requests)} waiting" in stack.manage("stops", "list"))
    sent = len(receiver.requests)
    stack.manage("stops", "lift", id)

    receiver.wait_for(sent + 1)
