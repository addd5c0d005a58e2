"""Our own faults: crashes, stalls, a missing key and a database that goes away."""

import queue
import threading
import time

import pytest
from django.db import OperationalError
from django.utils import timezone

from testbed import Close
from webhooks.contract.message import Message
from webhooks.contract.outcomes import Outcome
from webhooks.dispatch import claiming, recorder, recording
from webhooks.dispatch.agenda import Agenda
from webhooks.dispatch.slots import Slots
from webhooks.endpoints.targets import target_of
from webhooks.models import Attempt, Delivery, EndpointState, Tally
from webhooks.transport import sender
from webhooks.transport.exchange import Exchange, Request


@pytest.fixture
def claim(endpoint):
    """Claims as a dispatcher would, and returns a function that makes a result of the claim."""

    def claim():
        agenda, now = Agenda(), timezone.now()
        agenda.refresh(now)
        batch = claiming.claim(agenda.choose(now, 1, 1, lambda *_: 1), agenda, Slots())
        [claimed] = batch.claims

        def result(outcome, status):
            now = timezone.now()
            return recording.Result(claimed, batch.token, Exchange(outcome, "", now, now, status))

        return result

    return claim


def test_a_crashed_dispatchers_claim_comes_due_again(
    claim, receiver, publish, dispatch, time_machine
):
    time_machine.move_to(timezone.now())
    publish()
    claim()

    expiry = dispatch()
    assert receiver.requests == []
    time_machine.move_to(expiry)
    dispatch()

    assert Delivery.objects.get(status="DELIVERED").attempt_count == 1


@pytest.mark.parametrize(
    ("outcome", "status", "result", "attempts"),
    [(Outcome.CLIENT_ERROR, 410, "PENDING", 0), (Outcome.DELIVERED, 200, "DELIVERED", 1)],
)
def test_under_an_expired_claim_only_a_success_counts(
    claim, publish, time_machine, outcome, status, result, attempts
):
    time_machine.move_to(timezone.now())
    publish()
    expired = claim()
    time_machine.shift(claiming.CLAIM_SECONDS + 1)
    claim()

    recording.record([expired(outcome, status)])

    assert (Delivery.objects.get().status, Attempt.objects.count()) == (result, attempts)
    assert EndpointState.objects.get().failing_since is None


def test_both_claims_of_one_delivery_can_end_in_one_batch(claim, publish, time_machine):
    time_machine.move_to(timezone.now())
    publish()
    expired = claim()
    time_machine.shift(claiming.CLAIM_SECONDS + 1)

    recording.record([expired(Outcome.DELIVERED, 200), claim()(Outcome.SERVER_ERROR, 500)])

    assert Attempt.objects.get().delivery.status == "DELIVERED"


@pytest.mark.parametrize("answer", [(Outcome.DELIVERED, 200), (Outcome.SERVER_ERROR, 500)])
def test_recording_twice_counts_once(claim, publish, answer):
    publish()
    results = [claim()(*answer)]

    recording.record(results)
    recording.record(results)

    assert Attempt.objects.get().delivery.attempt_count == 1
    assert Tally.objects.get(metric="attempts").count == 1


def test_without_its_key_a_delivery_waits_unsent_and_uncounted(
    endpoint, receiver, publish, dispatch, settings, time_machine
):
    time_machine.move_to(timezone.now(), tick=False)
    ring, settings.WEBHOOKS_ENCRYPTION_KEYS = settings.WEBHOOKS_ENCRYPTION_KEYS, [bytes(32)]
    publish()

    again = dispatch()

    assert (receiver.connections, Attempt.objects.count()) == (0, 0)
    assert EndpointState.objects.get().failing_since is None
    settings.WEBHOOKS_ENCRYPTION_KEYS = ring
    time_machine.move_to(again, tick=False)
    dispatch()
    assert Delivery.objects.get(status="DELIVERED").attempt_count == 1


@pytest.mark.django_db(transaction=True)
def test_an_answer_is_kept_until_the_database_takes_it(
    endpoint, receiver, publish, dispatch, monkeypatch
):
    record = recording.record

    def fail_once(results):
        monkeypatch.setattr(recording, "record", record)
        raise OperationalError

    monkeypatch.setattr(recording, "record", fail_once)
    publish()

    dispatch()

    assert recording.record is record
    assert (Delivery.objects.get().status, len(receiver.requests)) == ("DELIVERED", 1)


@pytest.fixture
def send(endpoint):
    target, sending = target_of(endpoint), sender.Sender(4)

    def send(done, **options):
        sending.send([Request(target, Message("id", "type", 1, b"{}"), done, **options)])

    yield send
    sending.close()


def test_nothing_is_sent_on_a_claim_that_has_nearly_run_out(send, receiver):
    answers = queue.SimpleQueue()

    send(answers.put, start_by=time.monotonic() - 1)

    assert answers.get(timeout=30).outcome is Outcome.INTERRUPTED
    assert receiver.connections == 0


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


@pytest.mark.postgresql
@pytest.mark.django_db(transaction=True)
def test_a_batch_that_fails_on_the_second_connection_is_recorded_later(
    endpoint, receiver, publish, dispatch, monkeypatch
):
    record, threads = recording.record, []

    def fail_first(results):
        threads.append(threading.current_thread())
        if len(threads) == 1:
            raise OperationalError
        return record(results)

    monkeypatch.setattr(recording, "record", fail_first)
    monkeypatch.setattr(recorder, "LARGE", 1)
    for _ in range(20):
        publish()

    dispatch()

    assert threading.current_thread() not in threads
    assert Attempt.objects.filter(number=1).count() == len(receiver.requests) == 20
