"""Rate limits, caps on open requests, and who goes first."""

from datetime import timedelta

import pytest
from django.utils import timezone

from testbed import Answer
from tests.steps import attempts, publish_many
from webhooks.dispatch.flow_control import FIRST_CAP
from webhooks.models import Delivery, EndpointState


def test_a_rate_limit_spaces_requests_and_uses_up_no_attempt(make_endpoint, publish, dispatch):
    make_endpoint(rate_limit=20)
    for _ in range(12):
        publish()
    began = timezone.now()

    dispatch()

    assert Delivery.objects.filter(status="DELIVERED", attempt_count=1).count() == 12
    # Two may go at once; each of the others waits its twentieth of a second.
    assert max(attempt.started_at for attempt in attempts()) - began >= timedelta(seconds=0.45)


@pytest.mark.parametrize(
    ("reply", "pause"), [(Answer(429), 1), (Answer(503, {"Retry-After": "3600"}), 60)]
)
def test_a_request_to_slow_down_pauses_the_endpoint_for_a_minute_at_most(
    endpoint, receiver, publish, dispatch, time_machine, reply, pause
):
    time_machine.move_to(timezone.now(), tick=False)
    receiver.answer(reply, 200)
    first = publish()
    dispatch()
    second = publish()

    resumes = dispatch()

    assert len(receiver.requests) == 1
    assert pause - 0.01 <= (resumes - timezone.now()).total_seconds() < pause + 0.1
    time_machine.shift(pause + 0.1)
    dispatch()
    assert Delivery.objects.get(event=second.id).status == "DELIVERED"
    assert Delivery.objects.get(event=first.id).attempt_count == 1


def test_a_new_event_goes_ahead_of_its_own_endpoints_backlog(endpoint, receiver, publish, dispatch):
    dispatch()
    publish_many(endpoint.merchant, 60)
    Delivery.objects.update(priority=Delivery.Priority.BACKLOG)
    fresh = publish()

    dispatch()

    order = [a.event_id for a in sorted(attempts(), key=lambda attempt: attempt.started_at)]
    assert len(order) == 61
    assert order.index(fresh.id) < FIRST_CAP


def test_a_retry_gets_a_turn_among_new_events(endpoint, publish, dispatch):
    dispatch()
    old = publish()
    Delivery.objects.update(priority=Delivery.Priority.RETRY)
    publish_many(endpoint.merchant, 150)

    dispatch()

    order = [a.event_id for a in sorted(attempts(), key=lambda attempt: attempt.started_at)]
    assert order.index(old.id) < 50


@pytest.mark.usefixtures("long_attempts")
def test_a_slow_endpoint_starts_with_four_requests_and_delays_no_other(
    endpoint, receiver, make_merchant, make_endpoint, publish, dispatch
):
    other = make_merchant("other")
    make_endpoint(receiver.url("/other"), merchant=other)
    at_once = []

    def after_the_other_has_all_of_its_own(request):
        receiver.wait_for(20, "/other")
        at_once.append(len(receiver.received("/webhooks")))
        return 200

    receiver.answer(after_the_other_has_all_of_its_own, path="/webhooks")
    for _ in range(20):
        publish()
        publish(merchant=other)

    dispatch()

    assert at_once[0] <= 4
    assert Delivery.objects.filter(status="DELIVERED", attempt_count=1).count() == 40


def test_a_success_ends_a_run_of_failures(endpoint, receiver, publish, dispatch):
    receiver.answer(500, 200)
    publish()
    dispatch()
    assert EndpointState.objects.get().failing_since is not None

    publish()
    dispatch()
    assert EndpointState.objects.get().failing_since is None
