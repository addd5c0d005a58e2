import pytest
from payment_webhooks import SignatureMismatchError, verify

from tests.api.calls import answer
from tests.api.conftest import shop

__all__ = ["shop"]


@pytest.fixture
def verifies(publish, dispatch, receiver):
    """Whether the next request to `/webhooks` verifies with each of these keys."""

    def one(request, key):
        try:
            return verify(request.body, request.headers, key)["id"] == request.event_id
        except SignatureMismatchError:
            return False

    def verifies(*keys):
        publish()
        dispatch()
        return [one(receiver.received("/webhooks")[-1], key) for key in keys]

    return verifies


def test_each_endpoint_has_its_own_key_pair_beside_its_secret(shop, receiver, verifies):
    own, other = (
        answer(shop.post("/endpoints", url=receiver.url(path), ed25519=True), 201)
        for path in ("/webhooks", "/other")
    )

    assert verifies(own["public_key"], own["secret"], other["public_key"]) == [True, True, False]


def test_it_is_switched_on_later_and_rotates_with_the_secret(shop, endpoint, verifies, clock):
    path = f"/endpoints/{endpoint.id}"
    assert answer(shop.get(path))["public_key"] is None
    old = answer(shop.patch(path, ed25519=True))["public_key"]
    assert verifies(old, endpoint.secret) == [True, True]

    new = answer(shop.post(f"{path}/rotate-secret", overlap_seconds=60))["public_key"]
    assert answer(shop.get(path))["public_key"] == new
    assert verifies(old, new) == [True, True]
    clock.shift(61)
    assert verifies(old, new) == [False, True]

    assert answer(shop.patch(path, ed25519=False))["public_key"] is None
    assert verifies(new) == [False]
