"""Requests that overlap, each on a PostgreSQL connection of its own."""

import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from django.db import OperationalError, connection

from testbed import wait_until
from tests.inbound.conftest import STAFF, add_rule, allow_late
from tests.inbound.senders import payment_intent
from webhooks.contract.refusals import Conflict
from webhooks.inbound import ledger, reruns, review
from webhooks.inbound.handlers.publish import PublishEvent
from webhooks.inbound.models import Receipt, Transition
from webhooks.models import Event

pytestmark = [pytest.mark.postgresql, pytest.mark.django_db(transaction=True)]


def someone_waits_for_a_lock():
    with connection.cursor() as cursor:
        cursor.execute("SELECT count(*) FROM pg_locks WHERE NOT granted")
        return cursor.fetchone()[0]


@pytest.fixture
def start(monkeypatch):
    monkeypatch.setattr(ledger, "STATEMENT_TIMEOUT_MS", 60_000)

    def run(call, *arguments):
        try:
            return call(*arguments)
        finally:
            connection.close()

    with ThreadPoolExecutor(12) as pool:
        yield lambda *call: pool.submit(run, *call)


@pytest.fixture
def gate(start, monkeypatch):
    """Holds the first handler after its work and before its commit."""
    gate = SimpleNamespace(reached=threading.Event(), open=threading.Event(), fail=False, runs=0)
    publish = PublishEvent.run_all

    def run(*arguments):
        gate.runs += 1
        detail = publish(*arguments)
        if gate.runs == 1:
            gate.reached.set()
            assert gate.open.wait(60)
            if gate.fail:
                raise OperationalError
        return detail

    monkeypatch.setattr(PublishEvent, "run_all", run)
    yield gate
    gate.open.set()


@pytest.fixture
def overlap(start, gate):
    def run(one, other):
        first = start(one)
        assert gate.reached.wait(60)
        second = start(other)
        wait_until(someone_waits_for_a_lock)
        gate.open.set()
        return first.result(), second.result()

    return run


def test_a_repeat_before_the_commit_waits_and_has_no_effect(stripe, overlap, gate):
    delivery = stripe.sign()
    assert [answer.status_code for answer in overlap(delivery.send, delivery.send)] == [200, 200]
    assert (gate.runs, Receipt.objects.count(), Event.objects.count()) == (1, 1, 1)


def test_a_waiting_repeat_takes_over_when_the_first_handler_fails(stripe, overlap, gate):
    delivery, gate.fail = stripe.sign(), True
    assert [answer.status_code for answer in overlap(delivery.send, delivery.send)] == [503, 200]
    assert (gate.runs, Receipt.objects.count(), Event.objects.count()) == (2, 1, 1)


def test_two_overlapping_events_about_one_object_make_one_transition(stripe, overlap):
    answers = overlap(*(stripe.sign(payment_intent(id="pi_1")).send for _ in range(2)))
    assert [answer.status_code for answer in answers] == [200, 200]
    assert [receipt.outcome for receipt in Receipt.objects.order_by("id")] == [
        "handled",
        "already_done",
    ]
    assert (Transition.objects.count(), Event.objects.count()) == (1, 1)


def test_a_repeat_that_would_wait_too_long_is_told_to_retry(stripe, start, gate, monkeypatch):
    delivery = stripe.sign()
    first = start(delivery.send)
    assert gate.reached.wait(60)
    with monkeypatch.context() as patch:
        patch.setattr(ledger, "STATEMENT_TIMEOUT_MS", 100)
        assert delivery.send().status_code == 503
    gate.open.set()
    assert (first.result().status_code, delivery.send().status_code) == (200, 200)
    assert Event.objects.count() == 1


def test_a_burst_of_repeats_has_one_effect_for_each_payment(stripe, start):
    events = [payment_intent(id=f"pi_{number // 2}") for number in range(8)]
    answers = [start(stripe.sign(event).send) for event in events for _ in range(6)]
    assert {answer.result().status_code for answer in answers} == {200}
    assert (Receipt.objects.count(), Event.objects.count()) == (8, 4)


def test_two_reviewers_cannot_both_decide(stripe, overlap):
    allow_late(stripe)
    stripe.sign(age=600).send()
    receipt = Receipt.objects.get()
    with pytest.raises(Conflict):
        overlap(
            lambda: review.approve(receipt, STAFF), lambda: review.decline(receipt, STAFF, "No")
        )
    assert (Receipt.objects.get().outcome, Event.objects.count()) == ("handled", 1)


def test_two_members_of_staff_cannot_both_run_an_event_again(stripe, overlap):
    stripe.sign(payment_intent(type="charge.captured")).send()
    add_rule(stripe, "charge.captured")
    receipt = Receipt.objects.get()
    with pytest.raises(Conflict):
        overlap(*[lambda: reruns.run_again(receipt, STAFF)] * 2)
    assert (Receipt.objects.get().outcome, Event.objects.count()) == ("handled", 1)
