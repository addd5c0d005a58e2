"""An endpoint that keeps failing is paused and probed, and catches up by itself."""

import pytest
from django.utils import timezone

from testbed import Answer
from tests.steps import OWNER, publish_many, statuses
from webhooks import endpoints
from webhooks.health import pings, suspension
from webhooks.models import Attempt, Delivery, EndpointState, Notice, Tally

pytestmark = pytest.mark.django_db

ENOUGH = 5


@pytest.fixture(autouse=True)
def _few_events(settings, clock):
    settings.WEBHOOKS_SUSPEND_AFTER_EVENTS = ENOUGH


@pytest.fixture
def fail(merchant, endpoint, receiver, dispatch):
    def events(count, answer=503):
        receiver.answer(answer)
        ids = publish_many(merchant, count)
        dispatch()
        return ids

    return events


@pytest.fixture
def after(receiver, dispatch, clock):
    """Lets this many seconds pass, and returns the ids of the events that are then sent."""

    def sent(seconds):
        receiver.requests.clear()
        clock.shift(seconds)
        dispatch()
        return [request.event_id for request in receiver.requests]

    return sent


def paused():
    return EndpointState.objects.paused().exists()


def status_after_the_job(endpoint):
    suspension.suspend_unhealthy()
    endpoint.refresh_from_db()
    return endpoint.status


def test_enough_failed_events_pause_it_and_it_stays_active(endpoint, fail):
    fail(ENOUGH - 1)
    assert not paused()

    fail(1)

    assert status_after_the_job(endpoint) == "ACTIVE"
    assert paused()
    assert statuses() == {"PENDING": ENOUGH}
    assert not Notice.objects.exists()


def test_a_probe_takes_the_newest_untried_delivery_and_then_each_in_turn(merchant, fail, after):
    failed = list(map(str, fail(ENOUGH)))
    older, newer = map(str, publish_many(merchant, 2))

    assert after(5) == []
    probed = [id for _ in range(2 + 2 * 7) for id in after(10.2)]

    assert probed[:2] == [newer, older]
    assert sorted(probed[2:9]) == sorted([*failed, older, newer])
    assert probed[9:] == probed[2:9]


def test_failed_probes_are_recorded_and_use_up_no_attempt(fail, after):
    fail(ENOUGH)

    for _ in range(9 * ENOUGH):
        assert len(after(10.2)) == 1

    assert list(Delivery.objects.values_list("status", "failures").distinct()) == [("PENDING", 1)]
    assert Attempt.objects.filter(probe=True).count() == 9 * ENOUGH


def test_retry_after_spaces_probes_by_a_minute_at_most(receiver, fail, after):
    fail(ENOUGH)
    receiver.answer(Answer(503, {"Retry-After": "3600"}))

    assert [len(after(seconds)) for seconds in (11, 50, 11)] == [1, 0, 1]


@pytest.mark.parametrize("status", [401, 404, 410])
def test_a_final_answer_to_a_probe_is_a_dead_letter(receiver, fail, after, status):
    fail(ENOUGH)
    receiver.answer(status)

    after(11)

    assert statuses() == {"PENDING": ENOUGH - 1, "DEAD": 1}
    assert paused()


@pytest.mark.parametrize("remedy", ["a 2xx", "a verify", "a new URL"])
def test_when_the_pause_ends_what_failed_or_waited_goes_out(
    merchant, endpoint, receiver, fail, after, settings, remedy
):
    settings.WEBHOOKS_RETRY_DELAYS = [3600] * 7
    ids = fail(ENOUGH) + publish_many(merchant, 20)
    receiver.answer(200)
    if remedy == "a verify":
        pings.verify(OWNER, endpoint)
    elif remedy == "a new URL":
        endpoints.update(OWNER, endpoint, url=receiver.url("/new"))

    sent = after(11 if remedy == "a 2xx" else 0)

    assert sorted(sent) == sorted(map(str, ids))
    assert statuses() == {"DELIVERED": len(ids)}
    assert not paused()


def test_a_failed_verify_leaves_it_paused(endpoint, fail):
    fail(ENOUGH)

    pings.verify(OWNER, endpoint)

    assert paused()


def test_events_that_are_always_refused_keep_their_schedule_through_pauses(
    merchant, receiver, fail, after, settings
):
    settings.WEBHOOKS_RETRY_DELAYS = [3600] * 7
    refused = set(map(str, fail(ENOUGH)))
    receiver.answer(lambda request: 500 if request.event_id in refused else 200)

    for _ in range(10):
        publish_many(merchant, 1)
        after(11)

    assert statuses() == {"DELIVERED": 10, "PENDING": ENOUGH}
    assert set(Delivery.objects.filter(status="PENDING").values_list("failures")) == {(2,)}


def test_it_is_suspended_once_failed_probes_span_ten_minutes(endpoint, fail, after):
    fail(ENOUGH)
    after(590)
    assert status_after_the_job(endpoint) == "ACTIVE"

    after(11)

    assert status_after_the_job(endpoint) == "SUSPENDED_UNHEALTHY"
    assert statuses() == {"HELD": ENOUGH}
    assert EndpointState.objects.get().paused_since is None
    assert Notice.objects.count() == 1


def test_a_failure_from_before_the_window_does_not_lengthen_the_span(endpoint, fail, clock):
    fail(1, 404)
    clock.shift(3 * 3600)

    fail(ENOUGH)

    assert status_after_the_job(endpoint) == "ACTIVE"


def test_a_span_can_be_longer_than_the_window(endpoint, fail, after, settings):
    settings.WEBHOOKS_SUSPEND_WINDOW_SECONDS = 120
    fail(ENOUGH)

    seen = [after(11) and status_after_the_job(endpoint) for _ in range(56)]

    assert set(seen[:50]) == {"ACTIVE"}
    endpoint.refresh_from_db()
    assert endpoint.status == "SUSPENDED_UNHEALTHY"


def test_a_pause_ends_when_its_failures_have_left_the_window(endpoint, fail, clock):
    fail(ENOUGH, 404)
    clock.shift(7201)

    assert status_after_the_job(endpoint) == "ACTIVE"
    fail(1)

    assert not paused()
    assert Delivery.objects.get(status="PENDING").failures == 1


def test_time_in_a_pause_is_not_counted_as_our_latency(merchant, receiver, fail, after):
    fail(ENOUGH)
    publish_many(merchant, 3)
    receiver.answer(200)

    after(120)

    waits = Tally.objects.filter(metric=Tally.Metric.FIRST_ATTEMPT_LATENCY)
    assert sum(waits.values_list("count", flat=True)) == ENOUGH


def test_a_pause_arms_the_countdown_for_the_next_probe(fail, dispatch):
    fail(ENOUGH)

    assert (dispatch() - timezone.now()).total_seconds() == pytest.approx(9, abs=1.1)
