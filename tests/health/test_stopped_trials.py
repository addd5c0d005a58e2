"""A verify never sends a held delivery that a stop covers."""

import pytest

from tests.steps import OWNER, STAFF, statuses, suspend
from webhooks.contract.refusals import Busy
from webhooks.deliveries import stops
from webhooks.health import held_trials, pings
from webhooks.models import Endpoint, Profile
from webhooks.support import jobs


@pytest.fixture
def suspended(endpoint, receiver):
    """It is on a compatibility profile, and refuses pings."""
    Endpoint.objects.update(profile=Profile.objects.get(name="github"))
    endpoint.refresh_from_db()
    suspend(endpoint)
    receiver.answer(lambda request: 400 if b"endpoint_id" in request.body else 200)
    return endpoint


def test_it_says_why_nothing_was_tried(suspended, receiver, publish):
    publish()
    stops.create(STAFF, "A secret reason", merchant="acme")

    verification = pings.verify(OWNER, suspended)
    jobs.verify(STAFF, Endpoint.objects.all())
    jobs.run()

    assert {request.headers["X-Webhook-Event"] for request in receiver.requests} == {"webhook.ping"}
    assert verification.status == "SUSPENDED_UNHEALTHY"
    assert "The platform is holding deliveries" in verification.attempt.error


def test_it_takes_the_oldest_that_no_stop_covers(suspended, receiver, publish):
    publish()
    clear = publish("payment.failed")
    stops.create(STAFF, "A bad deploy", type="payment.captured")

    assert pings.verify(OWNER, suspended).status == "ACTIVE"
    assert [request.event_id for request in receiver.requests[1:]] == [str(clear.id)]


def test_a_stop_that_comes_after_the_choice_still_catches_it(
    suspended, receiver, publish, monkeypatch
):
    publish()
    message_of = held_trials.message_of
    monkeypatch.setattr(
        held_trials, "message_of", lambda held: stops.create(STAFF, "Late") and message_of(held)
    )

    with pytest.raises(Busy):
        pings.verify(OWNER, suspended)

    assert (len(receiver.requests), statuses()) == (1, {"HELD": 1})
