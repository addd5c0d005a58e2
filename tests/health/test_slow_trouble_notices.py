"""Emails about an endpoint that fails for an hour, or falls behind because of its rate limit."""

import json
import re

import pytest
from django.utils import timezone

from tests.steps import OWNER, STAFF, publish_many, suspend
from webhooks import endpoints
from webhooks.history import replay
from webhooks.models import AttemptCount, Delivery, Notice, Outage
from webhooks.models.attempt_count import period_of
from webhooks.operations import housekeeping
from webhooks.support import leaving

pytestmark = pytest.mark.django_db

MINUTE, HOUR = 60, 3600


def emails():
    housekeeping.tidy()
    return list(Notice.objects.order_by("id"))


@pytest.fixture
def fail(endpoint, receiver, publish, dispatch, clock):
    """Publishes one event, and lets its attempts fail for that many minutes."""

    def fail(minutes, status=503):
        receiver.answer(status)
        publish()
        for seconds in (0, 15, 60, 300, minutes * MINUTE - 375):
            clock.shift(seconds)
            dispatch()

    return fail


def test_a_quiet_endpoint_that_fails_every_attempt_is_reported_after_an_hour_and_once(
    endpoint, fail, dispatch, clock
):
    fail(minutes=59)
    assert emails() == []

    clock.shift(MINUTE)
    [email] = emails()
    assert email.merchant == endpoint.merchant
    assert email.subject == "Webhooks to 127.0.0.1 keep failing"
    assert re.search(r"503 Service Unavailable.*\(5 times\)", email.body)
    assert "1 delivery is waiting" in email.body

    clock.shift(12 * HOUR)
    dispatch()
    assert len(emails()) == 1


def test_a_success_starts_the_hour_again(fail, receiver, publish, dispatch, clock):
    def succeed():
        receiver.answer(200)
        publish()
        dispatch()

    fail(minutes=59)
    succeed()
    fail(minutes=59)
    assert emails() == []
    clock.shift(MINUTE)
    assert len(emails()) == 1

    succeed()
    fail(minutes=60)
    assert len(emails()) == 2


def test_an_old_dead_letter_and_a_new_failure_are_not_an_hour_of_failures(fail):
    fail(minutes=120, status=404)
    fail(minutes=10)

    assert emails() == []


@pytest.mark.parametrize(
    "stop",
    [suspend, lambda endpoint: endpoints.delete(OWNER, endpoint)],
    ids=["suspended", "deleted"],
)
def test_an_endpoint_that_we_no_longer_send_to_is_not_reported(endpoint, fail, stop):
    fail(minutes=60)
    stop(endpoint)

    assert emails() == []


def test_nobody_is_blamed_during_an_outage_of_ours(fail):
    fail(minutes=60)
    Outage.objects.create(started_at=timezone.now(), detected_at=timezone.now(), merchants=40)

    assert emails() == []


@pytest.fixture
def traffic(merchant, make_endpoint, clock):
    """An endpoint with a limit of 300 requests in five minutes, and its history.

    `traffic([400, 400])` passes two such periods, with 400 new events in each. Sending them would
    take that long, so the oldest `sent` of them are marked as delivered and counted.
    """
    endpoint = make_endpoint(rate_limit=1)
    clock.move_to(period_of(timezone.now()))
    clock.shift(5 * MINUTE + 1)

    def traffic(periods, sent=300):
        for events in periods:
            publish_many(merchant, events)
            now = timezone.now()
            oldest = endpoint.deliveries.filter(status="PENDING").order_by("id")[:sent]
            count = Delivery.objects.filter(
                id__in=list(oldest.values_list("id", flat=True))
            ).update(status="DELIVERED", due_at=None, settled_at=now, attempt_count=1)
            AttemptCount.objects.create(
                endpoint=endpoint,
                period=period_of(now),
                outcome="delivered",
                within_ms=10,
                count=count,
            )
            clock.shift(5 * MINUTE)
        return endpoint

    return traffic


def test_a_backlog_that_grows_because_of_the_rate_limit_is_reported_once_a_day(traffic, clock):
    traffic([400, 400])
    assert emails() == []

    endpoint = traffic([400])
    [email] = emails()
    assert email.subject == "Webhooks to 127.0.0.1 are falling behind"
    assert "it had 800 new events, and we could make 600 requests" in email.body
    assert "300 deliveries are waiting" in email.body
    url, data = re.search(r"-X PATCH (\S+) .* -d '(.*?)'", email.body, re.DOTALL).groups()
    assert url.endswith(f"/endpoints/{endpoint.id}")
    assert json.loads(data) == {"rate_limit": 3}

    clock.shift(23 * HOUR)
    traffic([400] * 3)
    assert len(emails()) == 1
    clock.shift(HOUR)
    traffic([400] * 3)
    assert len(emails()) == 2


@pytest.mark.parametrize(
    ("periods", "sent"),
    [
        pytest.param([1200, 0, 0], 300, id="one burst, early"),
        pytest.param([10, 1000, 0], 300, id="one burst, late"),
        pytest.param([600, 250, 250], 300, id="draining"),
        pytest.param([300, 300, 300], 300, id="keeping up"),
        pytest.param([400, 400, 400], 200, id="too slow to reach its limit"),
    ],
)
def test_other_backlogs_are_not_blamed_on_the_rate_limit(traffic, periods, sent):
    traffic(periods, sent)

    assert emails() == []


def test_a_recovery_is_no_growth(traffic, clock):
    endpoint = traffic([1200, 0])
    endpoint.deliveries.filter(status="DELIVERED").update(status="DEAD")
    replay.recover(OWNER, endpoint, replay.window_start())
    traffic([100])

    assert emails() == []


def test_a_limit_that_has_been_raised_is_not_reported(traffic):
    endpoints.update(OWNER, traffic([400] * 3), rate_limit=10)

    assert emails() == []


def test_these_emails_are_erased_with_their_merchant(merchant, fail):
    fail(minutes=60)
    assert emails()

    leaving.delete(STAFF, merchant.id)

    assert emails() == []
