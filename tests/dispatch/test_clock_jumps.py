"""The clock runs an hour ahead and is then corrected."""

import pytest

from testbed import Answer
from tests.steps import publish_many, statuses
from webhooks.health import suspension
from webhooks.models import Delivery, EndpointState
from webhooks.operations import clock_repair

pytestmark = pytest.mark.django_db

HOUR = 3600


@pytest.fixture(autouse=True)
def _ahead(clock, endpoint):
    clock.shift(HOUR)


@pytest.fixture
def dispatch(dispatch):
    """The job that repairs times has its turn first."""

    def after_the_job():
        clock_repair.repair()
        dispatch()

    return after_the_job


@pytest.mark.parametrize("answer", [Answer(200), Answer(429), Answer(503, {"Retry-After": "30"})])
def test_the_endpoint_gets_new_events_at_once(merchant, receiver, publish, dispatch, clock, answer):
    receiver.answer(answer)
    publish_many(merchant, 30)
    dispatch()
    clock.shift(-HOUR)
    receiver.answer(200)

    receipt = publish()
    dispatch()

    assert Delivery.objects.get(event=receipt.id).status == "DELIVERED"
    assert EndpointState.objects.get().failing_since is None


def test_an_event_that_was_published_meanwhile_is_sent(publish, dispatch, clock):
    publish()
    clock.shift(-HOUR)

    dispatch()

    assert statuses() == {"DELIVERED": 1}


def test_a_retry_waits_for_its_usual_time(receiver, publish, dispatch, clock):
    receiver.answer(500, 200)
    publish()
    dispatch()
    clock.shift(-HOUR)
    dispatch()
    assert statuses() == {"PENDING": 1}

    clock.shift(16)
    dispatch()

    assert statuses() == {"DELIVERED": 1}


def test_a_later_retry_after_is_still_honoured(receiver, publish, dispatch, clock):
    receiver.answer(500, Answer(503, {"Retry-After": "1800"}), 200)
    publish()
    dispatch()

    for seconds in (-HOUR, 16, 100, 100):
        clock.shift(seconds)
        dispatch()

    assert len(receiver.requests) == 2


def test_failures_from_the_future_suspend_nobody(
    merchant, endpoint, receiver, dispatch, clock, settings
):
    settings.WEBHOOKS_SUSPEND_AFTER_EVENTS = 4
    receiver.answer(410)
    publish_many(merchant, 3)
    dispatch()
    clock.shift(-HOUR)
    publish_many(merchant, 4)
    dispatch()

    suspension.suspend_unhealthy()

    endpoint.refresh_from_db()
    assert endpoint.status == "ACTIVE"
