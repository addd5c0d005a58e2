"""The real 24 hours on a moved clock, through the dispatcher to a TLS receiver."""

from itertools import pairwise

import pytest

from testbed import Answer
from tests.steps import signed_with

pytestmark = pytest.mark.django_db

WAITS = [15, 60, 5 * 60, 30 * 60, 2 * 3600, 6 * 3600, 15 * 3600]
DAY = 24 * 3600


@pytest.fixture
def follow(endpoint, receiver, publish, dispatch, clock):
    """Publish, and visit the moments just before and at each due time until it is settled."""

    def run():
        publish()
        dispatch()
        while due_at := endpoint.deliveries.get().due_at:
            sent = len(receiver.requests)
            clock.move_to(due_at.timestamp() - 10, tick=True)
            dispatch()
            assert len(receiver.requests) == sent
            clock.move_to(due_at, tick=True)
            dispatch()
            assert len(receiver.requests) == sent + 1
        clock.shift(7 * DAY)
        dispatch()
        return endpoint.deliveries.get()

    return run


def test_eight_attempts_of_one_body_end_in_a_dead_letter(endpoint, receiver, follow):
    receiver.answer(Answer(503, {"X-Trace": "7"}, b"down"))

    delivery = follow()

    attempts = list(delivery.attempts.order_by("number"))
    assert delivery.status == "DEAD"
    assert [attempt.number for attempt in attempts] == [1, 2, 3, 4, 5, 6, 7, 8]
    for wait, (earlier, later) in zip(WAITS, pairwise(attempts), strict=True):
        assert 0.9 * wait <= (later.started_at - earlier.finished_at).total_seconds() < wait + 10
    assert (attempts[-1].started_at - attempts[0].started_at).total_seconds() < DAY
    assert {
        (a.status_code, a.received_headers["X-Trace"], a.response_excerpt) for a in attempts
    } == {(503, "7", "down")}
    assert len({(request.event_id, request.body) for request in receiver.requests}) == 1


def test_each_attempt_is_signed_afresh(endpoint, receiver, follow):
    receiver.answer(*[500] * 7, 200)

    assert follow().status == "DELIVERED"

    assert len(receiver.requests) == 8
    for request in receiver.requests:
        assert signed_with(request, endpoint.secret)
        assert 0 <= request.arrived_at - int(request.headers["X-Webhook-Timestamp"]) < 10


def test_retry_after_cannot_stretch_a_delivery_past_24_hours(receiver, follow):
    receiver.answer(Answer(503, {"Retry-After": str(20 * 3600)}))

    assert follow().status == "DEAD"

    first = receiver.requests[0].arrived_at
    hours = [round((request.arrived_at - first) / 3600, 1) for request in receiver.requests]
    assert hours == [0, 20, 24]


@pytest.mark.parametrize("status", [401, 404, 410])
def test_a_final_status_ends_the_schedule_where_it_stands(receiver, follow, status):
    receiver.answer(500, status, 200)

    delivery = follow()

    assert (delivery.status, delivery.attempt_count) == ("DEAD", 2)
