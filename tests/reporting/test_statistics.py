from collections import Counter
from datetime import timedelta

import pytest
from django.utils import timezone

from tests.steps import OWNER, publish_many
from webhooks import endpoints
from webhooks.models import Attempt
from webhooks.reporting import statistics


def last_hour(endpoint):
    return statistics.of(endpoint, timezone.now() - timedelta(hours=1))


@pytest.mark.django_db
def test_the_roll_ups_alone_give_the_rate_and_the_kinds_of_failure(
    merchant, endpoint, make_endpoint, receiver, dispatch, clock
):
    make_endpoint(url=receiver.url("/other"))
    receiver.answer(200, path="/other")
    receiver.answer(410)
    publish_many(merchant, 2)
    dispatch()
    clock.shift(2 * 3600)
    receiver.answer(500, 503, 404, 302, 200)
    publish_many(merchant, 10)
    dispatch()
    Attempt.objects.all().delete()

    figures = last_hour(endpoint)

    assert (figures.attempts, figures.success_rate) == (10, 0.6)
    assert figures.failures == {"server_error": 2, "client_error": 1, "redirect": 1}
    assert 0 < figures.latency_ms["p50"] <= figures.latency_ms["p99"] <= 5000
    assert (figures.backlog.pending, figures.backlog.held) == (3, 0)


@pytest.mark.django_db
def test_an_endpoint_with_no_attempts_has_no_rate_but_may_have_a_backlog(merchant, endpoint):
    endpoints.disable(OWNER, endpoint)
    publish_many(merchant, 2)

    figures = last_hour(endpoint)

    assert (figures.attempts, figures.success_rate, figures.failures) == (0, None, {})
    assert set(figures.latency_ms.values()) == {None}
    oldest_at = endpoint.deliveries.earliest("created_at").created_at
    assert figures.backlog == statistics.Backlog(pending=0, held=2, oldest_at=oldest_at)


def test_a_percentile_is_placed_within_its_bucket():
    durations = Counter({10: 50, 100: 40, 5000: 10})

    estimates = [statistics.percentile(durations, rank) for rank in (25, 50, 70, 90, 99)]

    assert estimates == [5, 10, 75, 100, 4750]
