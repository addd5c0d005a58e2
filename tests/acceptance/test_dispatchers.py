import re
import signal
import threading
from datetime import datetime

import pytest

from testbed import Answer, Hang, Redis, wait_until
from tests.acceptance.deliveries import delivery_of, wait_for_count, wait_for_delivery
from webhooks.dispatch.flow_control import FIRST_CAP


@pytest.fixture(scope="module")
def broker():
    with Redis() as server:
        yield server


@pytest.fixture(scope="module")
def web_only(open_stack, broker):
    with open_stack(broker, WEBHOOKS_DISPATCHERS="1", WEBHOOKS_RETRY_DELAYS="5") as stack:
        stack.add("web")
        yield stack


@pytest.fixture
def stack(web_only):
    """Each test starts the dispatchers that it needs."""
    yield web_only
    for process in web_only.processes[1:]:
        process.kill()
    web_only.query("DELETE FROM webhooks_lease")


def test_a_retry_fires_from_its_countdown(stack, broker, merchant, receiver):
    # With no beat, no timer and no more publishing, only a countdown can start the task again.
    stack.add("dispatcher", WEBHOOKS_POLL_SECONDS="3600")
    merchant.create_endpoint(receiver.url())
    receiver.answer(500, 200)

    with broker.client() as redis, redis.monitor() as monitor:
        wait_for_delivery(merchant, merchant.publish(), status="DELIVERED")
        commands = (entry["command"] for entry in monitor.listen())
        countdown = next(c for c in commands if c.startswith("LPUSH") and '"eta": "' in c)

    assert '"task": "webhooks.dispatch"' in countdown
    eta = datetime.fromisoformat(re.search(r'"eta": "(.+?)"', countdown)[1]).timestamp()
    first, retry = receiver.requests
    assert first.arrived_at + 4.5 <= eta <= retry.arrived_at  # jitter takes up to a tenth off


def wait_for_shares(stack, *sizes):
    held = "SELECT jsonb_array_length(shards) FROM webhooks_lease ORDER BY 1"
    wait_until(lambda: tuple(size for [size] in stack.query(held)) == sizes)


def test_one_line_runs_several_dispatchers_and_each_endpoint_has_one(stack, make_receiver):
    line = stack.add("dispatcher", WEBHOOKS_DISPATCHERS="2")
    wait_for_shares(stack, 32, 32)
    merchant, receivers = stack.platform.create_merchant(), [make_receiver() for _ in range(16)]
    for receiver in receivers:
        merchant.create_endpoint(receiver.url())

    event_ids = merchant.publish_many(10)

    wait_for_count(merchant, "DELIVERED", 160)
    senders = [senders_to(receiver, line) for receiver in receivers]
    assert {len(pids) for pids in senders} == {1}
    assert len(set().union(*senders)) == 2
    assert all(sorted(r.event_id for r in each.requests) == sorted(event_ids) for each in receivers)
    line.send_signal(signal.SIGTERM)
    assert line.wait(timeout=10) == 0
    wait_for_shares(stack)


def senders_to(receiver, process):
    return {
        each.pid
        for each in process.family()
        if any(c.raddr and c.raddr.port == receiver.port for c in each.net_connections())
    }


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
def test_a_lost_dispatchers_shards_move_and_the_order_holds(stack, merchant, receiver, fault):
    lost, _ = (stack.add("dispatcher") for _ in range(2))
    wait_for_shares(stack, 32, 32)
    paths = [f"/{number}" for number in range(12)]
    for path in paths:
        merchant.create_endpoint(receiver.url(path), ordered=True)

    lost.send_signal(fault)
    event_ids = stack.platform.publish_batch(merchant.event(subject="order-1") for _ in range(8))

    wait_for_shares(stack, 64)
    if fault == signal.SIGSTOP:
        lost.send_signal(signal.SIGCONT)
    wait_for_count(merchant, "DELIVERED", len(paths) * len(event_ids))
    for path in paths:
        assert [request.event_id for request in receiver.received(path)] == event_ids


def test_sigterm_records_what_is_in_flight_and_leaves_the_rest(stack, merchant, receiver):
    dispatcher = stack.add("dispatcher")
    merchant.create_endpoint(receiver.url())
    gate = threading.Event()
    receiver.answer(Answer(gate=gate, delay=1), Answer(gate=gate, delay=1), Hang(), Hang(), 200)
    event_ids = merchant.publish_many(10)
    in_flight = [request.event_id for request in receiver.wait_for(FIRST_CAP)]

    dispatcher.send_signal(signal.SIGTERM)
    gate.set()

    assert dispatcher.wait(timeout=10) == 0
    outcomes = {
        event_id: [attempt["outcome"] for attempt in delivery_of(merchant, event_id)["attempts"]]
        for event_id in event_ids
    }
    recorded = [outcomes.pop(event_id) for event_id in in_flight]
    assert recorded == [["delivered"], ["delivered"], ["timeout"], ["timeout"]]
    assert list(outcomes.values()) == [[]] * 6
    assert len(receiver.requests) == len(in_flight)
    assert stack.query("SELECT token FROM webhooks_lease") == []

    stack.add("dispatcher")
    wait_for_count(merchant, "DELIVERED", len(event_ids))
