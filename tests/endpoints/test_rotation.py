from contextlib import suppress

import pytest

from tests import races
from tests.steps import OWNER, signed_with
from webhooks import endpoints
from webhooks.contract.refusals import Conflict, Invalid
from webhooks.endpoints import rotation
from webhooks.keys import signing
from webhooks.models import Endpoint, Secret

pytestmark = pytest.mark.django_db

HOUR = 3600


@pytest.fixture
def old(endpoint):
    return signing.keys_of(endpoint)[0]


@pytest.fixture
def send(receiver, publish, dispatch):
    def one():
        publish()
        dispatch()
        return receiver.requests.pop()

    return one


def test_both_secrets_sign_for_48_hours_and_then_only_the_new_one(endpoint, old, send, clock):
    assert signed_with(send(), old.secret)
    new = rotation.rotate(OWNER, endpoint).key

    clock.shift(48 * HOUR - 60)
    request = send()
    assert signed_with(request, new.secret, old.secret)
    assert request.headers["X-Webhook-Key-Id"] == f"{new.id},{old.id}"

    clock.shift(60)
    assert signed_with(send(), new.secret)


def test_a_secret_is_erased_once_its_overlap_is_over(endpoint, clock):
    endpoints.update(OWNER, endpoint, secret_rotation=HOUR)
    new = rotation.rotate(OWNER, endpoint).key
    rotation.erase_retired()
    assert Secret.objects.count() == 2

    clock.shift(HOUR)
    rotation.erase_retired()

    assert Secret.objects.get().id == new.id


@races.committing
def test_rotating_twice_at_once_cannot_evict_the_deployed_secret(endpoint, old):
    def rotate():
        with suppress(Conflict):
            return rotation.rotate(OWNER, Endpoint.objects.get()).key

    [new] = filter(None, races.at_once(rotate, rotate))

    assert [key.secret for key in signing.keys_of(endpoint)] == [new.secret, old.secret]


def test_rotating_is_allowed_again_as_soon_as_the_overlap_ends(endpoint, clock):
    second = rotation.rotate(OWNER, endpoint, HOUR).key
    with pytest.raises(Conflict, match="overlap runs until"):
        rotation.rotate(OWNER, endpoint, HOUR)

    clock.shift(HOUR)
    third = rotation.rotate(OWNER, endpoint, HOUR).key

    assert [key.id for key in signing.keys_of(endpoint)] == [third.id, second.id]


def test_an_overlap_of_zero_retires_every_secret_even_for_a_waiting_retry(
    endpoint, receiver, send, dispatch, clock
):
    receiver.answer(500)
    rotation.rotate(OWNER, endpoint)
    send()

    new = rotation.rotate(OWNER, endpoint, 0).key
    clock.shift(15)
    dispatch()

    assert signed_with(receiver.requests.pop(), new.secret)
    assert Secret.objects.get().id == new.id


def test_the_overlap_is_seven_days_at_most(endpoint, old):
    for seconds in (-1, 7 * 24 * HOUR + 1):
        with pytest.raises(Invalid, match="overlap_seconds: must be from 0 to 604,800"):
            rotation.rotate(OWNER, endpoint, seconds)

    assert signing.keys_of(endpoint) == (old,)
