import pytest

from merchants import api_keys, audit, rate_limits
from tests.api.calls import MERCHANT, PLATFORM, Caller, answer
from webhooks.transport import resolver


@pytest.fixture(autouse=True)
def fresh_rate_limits(settings):
    """Only the tests of the limits should ever meet them."""
    settings.WEBHOOKS_API_RATE_PER_SECOND = settings.WEBHOOKS_API_REPLAY_RATE_PER_MINUTE = 10**6
    rate_limits.counters.cache_clear()
    yield
    rate_limits.counters.cache_clear()


@pytest.fixture(autouse=True)
def looked_up(monkeypatch):
    """No name resolves, so nothing can be sent beyond the test's own receivers."""
    names = []
    monkeypatch.setattr(resolver, "look_up", lambda host: names.append(host) or [])
    return names


@pytest.fixture
def platform(db):
    return Caller(PLATFORM, api_keys.issue(audit.SYSTEM, None, "tests")[1])


@pytest.fixture
def shop(merchant, loopback):
    return Caller(MERCHANT, api_keys.issue(audit.SYSTEM, merchant)[1])


@pytest.fixture
def outsider(make_merchant):
    return Caller(MERCHANT, api_keys.issue(audit.SYSTEM, make_merchant("outsider"))[1])


@pytest.fixture
def openapi(db, client):
    return answer(client.get("/openapi.json"))
