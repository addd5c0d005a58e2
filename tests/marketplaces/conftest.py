"""The marketplace `market`, its sellers `acme` and `sibling`, and the platform's own account."""

import pytest

from merchants import accounts, api_keys, audit
from merchants.models import PLATFORM
from tests.api.calls import MERCHANT, Caller, answer
from tests.api.conftest import fresh_rate_limits, looked_up, openapi, platform, shop

__all__ = ["fresh_rate_limits", "looked_up", "openapi", "platform", "shop"]


def caller_for(merchant):
    return Caller(MERCHANT, api_keys.issue(audit.SYSTEM, merchant)[1])


def arrived(receiver, path):
    """The merchant and payment of each request to this path, in the order of their arrival."""
    bodies = [request.json() for request in receiver.received(path)]
    return [(body.get("merchantid"), body["data"].get("payment_id")) for body in bodies]


@pytest.fixture
def move(platform):
    def move(child, parent):
        changed = answer(platform.patch(f"/merchants/{child.id}", parent=parent and parent.id))
        assert changed["parent"] == (parent and parent.id)

    return move


@pytest.fixture
def market(make_merchant, merchant, move):
    move(merchant, market := make_merchant("market"))
    return market


@pytest.fixture
def sibling(make_merchant, market, move):
    move(sibling := make_merchant("sibling"), market)
    return sibling


@pytest.fixture
def parent(market, loopback):
    """Calls the API as the marketplace."""
    return caller_for(market)


@pytest.fixture
def for_children(make_endpoint, market, receiver):
    """Registers an endpoint with `children`, by default the marketplace's."""

    def register(path="/market", owner=market, **options):
        return make_endpoint(receiver.url(path), owner, children=True, **options)

    return register


@pytest.fixture
def ledger(for_children):
    return for_children("/ledger", accounts.find(PLATFORM))
