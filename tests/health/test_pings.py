import pytest

from tests import races
from tests.steps import OWNER, STAFF, attempts, publish_many, signed_with, statuses, suspend
from webhooks import endpoints
from webhooks.contract.refusals import Invalid, NotFound
from webhooks.health import pings
from webhooks.keys.unavailable import KeyUnavailable
from webhooks.models import Endpoint, Event

pytestmark = pytest.mark.django_db


@pytest.mark.parametrize("event_type", ["payment.captured", "payment.failed"])
def test_a_sample_is_signed_marked_as_a_test_and_not_stored(
    endpoint, receiver, publish, event_type
):
    endpoints.disable(OWNER, endpoint)

    attempt = pings.send_sample(OWNER, endpoint, event_type)

    [request] = receiver.requests
    assert attempt.ok
    assert signed_with(request, endpoint.secret)
    assert (request.json()["type"], request.json()["test"]) == (event_type, True)
    assert not Event.objects.exists()
    assert not attempts()
    # The example is one that the catalogue itself accepts.
    assert publish(type=event_type, data=request.json()["data"]).deliveries == 1


def test_a_sample_of_an_unknown_type_is_refused(endpoint):
    with pytest.raises(Invalid, match="event_type: 'refund' is not in the catalogue"):
        pings.send_sample(OWNER, endpoint, "refund")


def test_only_a_ping_answered_with_2xx_ends_a_suspension(merchant, endpoint, receiver):
    suspend(endpoint)
    publish_many(merchant, 3)
    receiver.answer(200, 302, 204)

    pings.send_sample(OWNER, endpoint, "payment.captured")
    failed = pings.verify(OWNER, endpoint)
    assert (failed.attempt.ok, failed.status, failed.released) == (False, "SUSPENDED_UNHEALTHY", 0)

    passed = pings.verify(OWNER, endpoint)
    assert (passed.attempt.ok, passed.status, passed.released) == (True, "ACTIVE", 3)
    assert statuses() == {"PENDING": 3}
    ping = receiver.requests[-1]
    assert (ping.json()["type"], ping.json()["test"]) == ("webhook.ping", True)
    assert signed_with(ping, endpoint.secret)


def test_verifying_never_enables(endpoint, publish):
    suspend(endpoint)
    endpoints.disable(STAFF, endpoint)
    publish()

    verification = pings.verify(OWNER, endpoint)

    assert (verification.status, verification.released) == ("DISABLED", 0)
    assert statuses() == {"HELD": 1}


def test_verifying_says_what_still_needs_recovering(merchant, endpoint, receiver, dispatch):
    receiver.answer(404, 404, 200)
    first, _ = publish_many(merchant, 2)
    dispatch()

    missed = pings.verify(OWNER, endpoint).missed

    assert (missed.count, missed.since) == (2, Event.objects.get(id=first).accepted_at)


@races.committing
def test_an_answer_from_a_url_that_was_replaced_meanwhile_ends_nothing(endpoint, receiver):
    def move_then_answer(request):
        url = receiver.url("/moved")
        races.elsewhere(lambda: endpoints.update(OWNER, Endpoint.objects.get(), url=url)).result()
        return 200

    suspend(endpoint)
    receiver.answer(move_then_answer)

    assert pings.verify(OWNER, endpoint).status == "SUSPENDED_UNHEALTHY"


def test_a_missing_encryption_key_is_our_fault_and_sends_nothing(endpoint, receiver, settings):
    settings.WEBHOOKS_ENCRYPTION_KEYS = [bytes(32)]

    with pytest.raises(KeyUnavailable):
        pings.verify(OWNER, endpoint)

    assert receiver.connections == 0


def test_the_endpoint_to_verify_is_the_only_one_or_the_only_suspended_one(merchant, make_endpoint):
    with pytest.raises(NotFound):
        pings.endpoint_to_verify(merchant.id)
    first = make_endpoint()
    assert pings.endpoint_to_verify(merchant.id) == first

    second = make_endpoint()
    with pytest.raises(Invalid, match=f"endpoint_id: is required.*{second.id}"):
        pings.endpoint_to_verify(merchant.id)

    suspend(second)
    assert pings.endpoint_to_verify(merchant.id) == second
