import pytest

from merchants import rate_limits
from merchants.rate_limits import Counters, Limit, RateLimited
from testbed import wait_until
from tests.api.calls import answer, event, refusal

TWO_AN_HOUR = Limit("calls", 2, 3600, "calls an hour")


@pytest.fixture
def patience(monkeypatch):
    """Otherwise a Redis that is slow to answer is taken to be away, and each counts alone."""
    monkeypatch.setattr(rate_limits, "TIMEOUT_SECONDS", 30)


def allowed(counters, limit=TWO_AN_HOUR):
    try:
        counters.spend("acme", limit)
    except RateLimited:
        return False
    return True


def test_a_merchant_past_its_rate_is_told_when_to_come_back(shop, outsider, platform, settings):
    settings.WEBHOOKS_API_RATE_PER_SECOND = 1

    [response] = wait_until(
        lambda: [r for r in [shop.get("/endpoints")] if r.status_code != 200], interval=0
    )

    assert "requests a second" in refusal(response, 429)
    assert response["Retry-After"] == "1"
    answer(outsider.get("/endpoints"))
    for _ in range(3):
        answer(platform.post("/events", **event()), 202)
    wait_until(lambda: shop.get("/endpoints").status_code == 200)


def test_calls_that_send_share_a_tighter_limit(shop, endpoint, receiver, publish, settings):
    settings.WEBHOOKS_API_REPLAY_RATE_PER_MINUTE = 1
    redeliver = f"/events/{publish().id}/redeliver"
    answer(shop.post(redeliver), 202)

    for path in (
        redeliver,
        "/verify",
        f"/endpoints/{endpoint.id}/test",
        f"/endpoints/{endpoint.id}/recover",
    ):
        response = shop.post(path)
        refusal(response, 429)
        assert 1 <= int(response["Retry-After"]) <= 60
    answer(shop.get("/endpoints"))
    assert not receiver.requests


def test_processes_share_one_count_through_redis(redis_server, patience):
    one, other = Counters(redis_server.url()), Counters(redis_server.url())

    assert [allowed(counters) for counters in (one, other, one, other)] == [
        True,
        True,
        False,
        False,
    ]


def test_refused_calls_do_not_keep_a_window_open(redis_server):
    counters, one_a_second = Counters(redis_server.url()), Limit("calls", 1, 1, "call a second")
    wait_until(lambda: not allowed(counters, one_a_second), interval=0)

    wait_until(lambda: allowed(counters, one_a_second))


def test_a_window_from_before_the_clock_of_redis_was_put_back_ends(redis_server, patience):
    counters, one_a_second = Counters(redis_server.url()), Limit("calls", 1, 1, "call a second")
    allowed(counters, TWO_AN_HOUR)  # It leaves the same key, with an hour to run.
    assert not allowed(counters, one_a_second)

    wait_until(lambda: allowed(counters, one_a_second))


@pytest.mark.parametrize("fault", ["kill", "freeze"])
def test_a_process_counts_alone_while_redis_is_away(redis_server, caplog, monkeypatch, fault):
    monkeypatch.setattr(rate_limits, "BREAK_SECONDS", 3600)
    counters = Counters(redis_server.url())
    getattr(redis_server, fault)()

    assert [allowed(counters) for _ in range(3)] == [True, True, False]
    assert caplog.text.count("Redis failed") == 1


def test_counting_returns_to_redis_when_it_is_back(redis_server, monkeypatch):
    monkeypatch.setattr(rate_limits, "BREAK_SECONDS", 0.01)
    counters = Counters(redis_server.url())
    redis_server.kill()
    allowed(counters)
    redis_server.start()

    with redis_server.client() as client:
        wait_until(lambda: (allowed(counters), client.keys())[1])
