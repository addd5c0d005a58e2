"""What can happen while a request is in flight: crashes, erasures and a database that goes away."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from unittest import mock

import pytest
from django.db import OperationalError, connections

from testbed import Answer
from tests import races
from tests.dispatching import Dispatch
from tests.steps import OWNER, attempts, publish_many, statuses
from webhooks import endpoints
from webhooks.deliveries import holding
from webhooks.dispatch import recording
from webhooks.models import Delivery, EndpointState, Event, Lease, Tally


@pytest.fixture
def answered(endpoint, receiver, publish, dispatch):
    """Sends one event, and returns what the dispatcher was about to record."""

    def answered(answer):
        receiver.answer(answer, 200)
        publish()
        flights = []
        with mock.patch.object(recording, "record", flights.extend):
            dispatch()
        return flights

    return answered


def test_after_a_crash_the_next_owner_sends_again_what_was_in_flight(answered, receiver):
    answered(200)
    Lease.objects.all().delete()

    with closing(Dispatch()) as successor:
        successor()

    assert len(receiver.requests) == 2
    assert Delivery.objects.get(status="DELIVERED").attempt_count == 1


@pytest.mark.parametrize(
    ("status", "result", "count"), [(410, "PENDING", 0), (200, "DELIVERED", 1)]
)
def test_under_a_lost_lease_only_a_success_counts(answered, status, result, count):
    flights = answered(status)
    Lease.objects.all().delete()

    recording.record(flights)

    assert (Delivery.objects.get().status, len(attempts())) == (result, count)
    assert EndpointState.objects.get().failing_since is None


@pytest.mark.parametrize("status", [200, 500, 410])
def test_recording_twice_counts_once(answered, status):
    flights = answered(status)

    recording.record(flights)
    recording.record(flights)

    assert [attempt.delivery.attempt_count for attempt in attempts()] == [1]
    assert Tally.objects.get(metric="attempts").count == 1


@pytest.mark.parametrize(
    ("change", "status", "result"),
    [
        (endpoints.disable, 200, "DELIVERED"),
        (endpoints.disable, 500, "HELD"),
        (endpoints.delete, 200, "DELIVERED"),
        (endpoints.delete, 500, "CANCELLED"),
        (endpoints.delete, 410, "CANCELLED"),
    ],
)
def test_a_row_that_is_held_or_cancelled_in_flight_keeps_its_attempt(
    answered, endpoint, change, status, result
):
    flights = answered(status)
    change(OWNER, endpoint)

    recording.record(flights)

    assert statuses() == {result: 1}
    assert [attempt.status_code for attempt in attempts()] == [status]


def test_a_row_that_is_released_in_flight_keeps_its_fresh_schedule(answered, endpoint):
    flights = answered(500)
    Delivery.objects.update(failures=7)
    endpoints.disable(OWNER, endpoint)
    endpoints.enable(OWNER, endpoint)

    recording.record(flights)

    assert Delivery.objects.values_list("status", "failures").get() == ("PENDING", 1)


@pytest.mark.parametrize("status", [200, 302, 500])
def test_an_answer_that_arrives_after_an_erasure_is_stored_without_its_text(answered, status):
    flights = answered(Answer(status, {"Location": "https://shop.example/payer"}, b"the payer"))
    holding.cancel_erased(Delivery.objects.all())

    recording.record(flights)

    [attempt] = attempts()
    assert attempt.status_code == status
    assert "payer" not in f"{attempt.received_headers} {attempt.response_excerpt} {attempt.error}"


@pytest.mark.parametrize(
    ("damage", "result"),
    [
        (lambda: Delivery.objects.update(version=2), "CANCELLED"),
        (lambda: Event.objects.update(body=b"", size=0), "CANCELLED"),
        (lambda: Event.objects.update(body=b"\x28\xb5\x2f\xfd damaged"), "PENDING"),
    ],
    ids=["its version has gone", "erased", "damaged"],
)
def test_a_delivery_with_no_body_holds_up_no_other(
    merchant, endpoint, receiver, publish, dispatch, damage, result
):
    publish()
    damage()
    publish_many(merchant, 10)

    dispatch()

    assert (statuses(), len(receiver.requests)) == ({"DELIVERED": 10, result: 1}, 10)


def test_without_its_key_a_delivery_waits_unsent_and_uncounted(
    endpoint, receiver, publish, dispatch, settings, clock
):
    ring, settings.WEBHOOKS_ENCRYPTION_KEYS = settings.WEBHOOKS_ENCRYPTION_KEYS, [bytes(32)]
    publish()

    again = dispatch()

    assert (receiver.connections, len(attempts())) == (0, 0)
    assert EndpointState.objects.get().failing_since is None
    settings.WEBHOOKS_ENCRYPTION_KEYS = ring
    clock.move_to(again)
    dispatch()
    assert Delivery.objects.get(status="DELIVERED").attempt_count == 1


@races.committing
def test_answers_are_kept_until_the_recorders_thread_can_store_them(
    merchant, endpoint, receiver, dispatching, monkeypatch
):
    record, threads = recording.record, []

    def fail_first(flights):
        threads.append(threading.current_thread())
        if len(threads) == 1:
            raise OperationalError
        record(flights)

    monkeypatch.setattr(recording, "record", fail_first)
    publish_many(merchant, 20)

    with ThreadPoolExecutor(1) as recorder, closing(Dispatch(recorder)) as dispatch:
        dispatch()
        recorder.submit(connections.close_all)

    assert threading.current_thread() not in threads
    assert len(attempts()) == len(receiver.requests) == 20


@pytest.mark.parametrize("status", [200, 500])
def test_recording_keeps_what_it_does_not_change(answered, status):
    flights = answered(status)
    Delivery.objects.update(order_key="pay_1", position=7, unfiltered_type="payment.captured")
    before = Delivery.objects.values().get()

    recording.record(flights)

    changed = {
        name for name, value in Delivery.objects.values().get().items() if before[name] != value
    }
    assert changed - {"attempt_count", "first_attempt_at", "due_at", "stamp"} == (
        {"status", "settled_at", "first_success"} if status == 200 else {"priority", "failures"}
    )


@pytest.mark.postgresql
@races.committing
def test_a_statement_that_waits_for_a_delivery_does_not_fail_when_it_settles(answered):
    flights = answered(200)

    with races.uncommitted(lambda: [recording.record(flights)]):
        change = races.elsewhere(lambda: Delivery.objects.queued().update(priority=2))
        races.wait_for_a_blocked_connection()

    assert change.result(30) == 0
    assert Delivery.objects.get().status == "DELIVERED"


@pytest.mark.postgresql
@races.committing
def test_an_erasure_that_waits_for_a_failure_still_cancels_its_retry(answered):
    flights = answered(500)

    with races.uncommitted(lambda: [recording.record(flights)]):
        erasure = races.elsewhere(lambda: holding.cancel_erased(Delivery.objects.all()))
        races.wait_for_a_blocked_connection()
    erasure.result(30)

    assert statuses() == {"CANCELLED": 1}


@pytest.mark.postgresql
@races.committing
@pytest.mark.parametrize("status", [200, 500])
def test_an_answer_is_recorded_although_its_row_changes_at_that_moment(answered, status):
    flights = answered(status)

    with races.uncommitted(lambda: Delivery.objects.update(priority=2)):
        recorded = races.elsewhere(lambda: recording.record(flights))
        races.wait_for_a_blocked_connection()
    recorded.result(30)

    assert [attempt.status_code for attempt in attempts()] == [status]
