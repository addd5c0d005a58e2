"""Our own faults: crashes, stalls, a missing key and a database that goes away."""

import queue
import random
import threading
import time

import pytest
from django.db import OperationalError
from django.utils import timezone

from testbed import Close
from tests import races
from tests.steps import attempts
from webhooks.contract.message import Message
from webhooks.contract.outcomes import CLAIM_SECONDS, Outcome
from webhooks.dispatch import claiming, recorder, recording, scheduler
from webhooks.dispatch.discovery import Discovery
from webhooks.dispatch.slots import Usage
from webhooks.endpoints.targets import target_of
from webhooks.models import Delivery, EndpointState, Tally
from webhooks.transport import sender
from webhooks.transport.exchange import Exchange, Request


@pytest.fixture
def claim(endpoint):
    """Claims as a dispatcher would, and returns a function that makes a result of the claim."""

    def claim():
        discovery, now, token = Discovery(lambda _: True), timezone.now(), random.getrandbits(62)
        discovery.refresh(now)
        plan, _ = scheduler.choose(
            discovery.lines, (), Usage(), now.timestamp(), 1, oldest_first=False
        )
        [claimed] = claiming.claim(plan, token, now, discovery, Usage()).claims

        def result(outcome, status):
            now = timezone.now()
            return recording.Result(claimed, token, Exchange(outcome, "", now, now, status))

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
    ("outcome", "status", "result", "count"),
    [(Outcome.CLIENT_ERROR, 410, "PENDING", 0), (Outcome.DELIVERED, 200, "DELIVERED", 1)],
)
def test_under_an_expired_claim_only_a_success_counts(
    claim, publish, time_machine, outcome, status, result, count
):
    time_machine.move_to(timezone.now())
    publish()
    expired = claim()
    time_machine.shift(CLAIM_SECONDS + 1)
    claim()

    recording.record([expired(outcome, status)])

    assert (Delivery.objects.get().status, len(attempts())) == (result, count)
    assert EndpointState.objects.get().failing_since is None


def test_both_claims_of_one_delivery_can_end_in_one_batch(claim, publish, time_machine):
    time_machine.move_to(timezone.now())
    publish()
    expired = claim()
    time_machine.shift(CLAIM_SECONDS + 1)

    recording.record([expired(Outcome.DELIVERED, 200), claim()(Outcome.SERVER_ERROR, 500)])

    assert [attempt.delivery.status for attempt in attempts()] == ["DELIVERED"]


@pytest.mark.parametrize("answer", [(Outcome.DELIVERED, 200), (Outcome.SERVER_ERROR, 500)])
def test_recording_twice_counts_once(claim, publish, answer):
    publish()
    results = [claim()(*answer)]

    recording.record(results)
    recording.record(results)

    assert [attempt.delivery.attempt_count for attempt in attempts()] == [1]
    assert Tally.objects.get(metric="attempts").count == 1


def test_without_its_key_a_delivery_waits_unsent_and_uncounted(
    endpoint, receiver, publish, dispatch, settings, time_machine
):
    time_machine.move_to(timezone.now(), tick=False)
    ring, settings.WEBHOOKS_ENCRYPTION_KEYS = settings.WEBHOOKS_ENCRYPTION_KEYS, [bytes(32)]
    publish()

    again = dispatch()

    assert (receiver.connections, len(attempts())) == (0, 0)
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

    send(answers.put, may_start=lambda: False)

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
    assert len(attempts()) == len(receiver.requests) == 20


@pytest.mark.parametrize("answer", [(Outcome.DELIVERED, 200), (Outcome.SERVER_ERROR, 500)])
def test_recording_keeps_what_it_does_not_change(claim, publish, answer):
    publish()
    Delivery.objects.update(order_key="pay_1", position=7, unfiltered_type="payment.captured")
    before = Delivery.objects.values().get()

    recording.record([claim()(*answer)])

    changed = {
        name for name, value in Delivery.objects.values().get().items() if before[name] != value
    }
    assert changed - {"attempt_count", "first_attempt_at", "due_at"} == (
        {"status", "settled_at", "first_success"} if answer[1] == 200 else {"priority", "failures"}
    )


@pytest.mark.postgresql
@races.committing
def test_a_statement_that_waits_for_a_delivery_does_not_fail_when_it_settles(claim, publish):
    publish()
    result = claim()(Outcome.DELIVERED, 200)

    with races.uncommitted(lambda: recording.record([result])):
        change = races.elsewhere(lambda: Delivery.objects.queued().update(priority=2))
        races.wait_for_a_blocked_connection()

    assert change.result(30) == 0
    assert Delivery.objects.get().status == "DELIVERED"


@pytest.mark.postgresql
@races.committing
def test_an_answer_is_recorded_although_its_row_changes_at_that_moment(claim, publish):
    publish()
    result = claim()(Outcome.DELIVERED, 200)

    with races.uncommitted(lambda: Delivery.objects.update(priority=2)):
        recorded = races.elsewhere(lambda: recording.record([result]))
        races.wait_for_a_blocked_connection()
    recorded.result(30)

    assert Delivery.objects.get().status == "DELIVERED"
