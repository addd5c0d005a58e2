"""What the sender does when this process has been held up."""

import queue
import time

import pytest

from testbed import Close
from tests.steps import attempts
from webhooks.contract.message import Message
from webhooks.contract.outcomes import Outcome
from webhooks.endpoints.targets import target_of
from webhooks.transport import resolver, sender
from webhooks.transport.exchange import Request


@pytest.fixture
def send(endpoint):
    target, sending = target_of(endpoint), sender.Sender(4)

    def send(done, **options):
        sending.send([Request(target, Message("id", "type", 1, b"{}"), done, **options)])

    yield send
    sending.close()


def test_nothing_is_sent_on_a_lease_that_has_nearly_run_out(send, receiver):
    answers = queue.SimpleQueue()

    send(answers.put, may_start=lambda: False)

    assert answers.get(timeout=30).outcome is Outcome.INTERRUPTED
    assert receiver.connections == 0


def test_a_request_whose_look_up_took_half_of_its_time_is_given_back_unsent(
    make_endpoint, receiver, publish, dispatch, clock, monkeypatch
):
    monkeypatch.setattr(sender, "ATTEMPT_SECONDS", 1.6)
    monkeypatch.setattr(resolver, "look_up", lambda host: time.sleep(0.85) or ["127.0.0.1"])
    make_endpoint(f"https://localhost:{receiver.port}/webhooks")
    publish()

    again = dispatch()
    assert (receiver.connections, attempts()) == (0, [])
    clock.move_to(again)
    dispatch()

    assert receiver.connections == 1


def test_a_failure_during_our_own_stall_is_not_the_endpoints(send, receiver):
    answers, stalled = queue.SimpleQueue(), queue.SimpleQueue()

    def stall(exchange):
        time.sleep(sender.STALL_SECONDS + 0.1)
        stalled.put(True)

    receiver.answer(lambda request: stalled.get(timeout=30) and Close(), 200)
    send(answers.put)
    receiver.wait_for(1)
    send(stall)

    assert answers.get(timeout=30).outcome is Outcome.INTERRUPTED
