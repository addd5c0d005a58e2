"""When most merchants stop answering at once, the fault is ours and nobody is blamed."""

import pytest
from django.db.models import Sum

from testbed import Close
from tests.steps import publish_many, statuses
from webhooks.contract import pacing
from webhooks.health import attempt_refunds, outages, suspension
from webhooks.models import Attempt, AttemptCount, Delivery, Endpoint, EndpointState, Notice, Outage
from webhooks.models.attempt import FAILED

pytestmark = pytest.mark.django_db


class Platform:
    """Merchants with one endpoint each. Those in `silent` drop every request."""

    def __init__(self, make_merchant, make_endpoint, receiver, dispatch, clock):
        self.make_merchant, self.make_endpoint = make_merchant, make_endpoint
        self.receiver, self.dispatch, self.clock = receiver, dispatch, clock
        self.merchants, self.silent, self.status = [], [], 200
        receiver.answer(self.answer)

    def answer(self, request):
        return Close() if request.path[1:] in [m.id for m in self.silent] else self.status

    def add(self, count, *, answered=True):
        first = len(self.merchants)
        added = [self.make_merchant(f"shop-{first + number}") for number in range(count)]
        for merchant in added:
            self.make_endpoint(self.receiver.url(f"/{merchant.id}"), merchant=merchant)
        self.merchants += added
        if answered:
            self.send(added)
        return added

    def send(self, merchants=None, each=1):
        for merchant in merchants or self.merchants:
            publish_many(merchant, each)
        self.dispatch()
        attempt_refunds.give_back()
        self.dispatch()

    def wait(self, seconds):
        self.receiver.requests.clear()
        self.clock.shift(seconds)
        self.dispatch()


@pytest.fixture
def platform(make_merchant, make_endpoint, receiver, dispatch, clock):
    return Platform(make_merchant, make_endpoint, receiver, dispatch, clock)


def ours():
    return Outage.objects.current() is not None


def failures():
    return Attempt.objects.filter(FAILED).count()


@pytest.mark.parametrize(
    ("silent", "answering", "expected"),
    [(19, 0, False), (20, 0, True), (20, 5, False), (21, 5, True)],
)
def test_it_takes_20_merchants_and_over_80_percent(platform, silent, answering, expected):
    platform.silent = platform.add(silent + answering)[:silent]

    platform.send()

    assert ours() == expected
    assert failures() == (0 if expected else silent)


def test_an_error_status_is_an_answer(platform):
    platform.add(20)
    platform.status = 503

    platform.send()

    assert (ours(), failures()) == (False, 20)


def test_one_merchants_endpoints_count_once(platform, make_endpoint, receiver):
    [merchant] = platform.add(1)
    for _ in range(19):
        make_endpoint(receiver.url(f"/{merchant.id}"), merchant=merchant)
    platform.send()
    platform.silent = [merchant]

    platform.send()

    assert (ours(), failures()) == (False, 20)


@pytest.mark.parametrize(("quiet_for", "expected"), [(3500, True), (3700, False), (None, False)])
def test_only_merchants_that_answered_in_the_hour_before_count(platform, quiet_for, expected):
    platform.silent = platform.merchants if quiet_for is None else []
    platform.add(20, answered=quiet_for is not None)
    platform.wait(quiet_for or 0)
    platform.silent = platform.merchants

    platform.send()

    assert ours() == expected


def test_merchants_that_were_not_tried_in_the_last_minute_do_not_count(platform):
    platform.silent = platform.add(30)[:20]
    platform.wait(61)

    platform.send(platform.silent)

    assert ours()


def test_what_was_counted_before_we_noticed_is_given_back(platform, settings):
    settings.WEBHOOKS_SUSPEND_AFTER_EVENTS = 3
    settings.WEBHOOKS_RETRY_DELAYS = [0]
    quiet, busy, *others = platform.silent = platform.add(20)
    platform.send([quiet])
    platform.send([busy], each=3)
    assert statuses()["DEAD"] >= 1
    assert EndpointState.objects.paused().count() == 1

    platform.send(others)

    assert statuses() == {"DELIVERED": 20, "PENDING": 22}
    waiting = Delivery.objects.filter(status="PENDING")
    assert set(waiting.values_list("failures", "first_attempt_at")) == {(0, None)}
    assert set(Attempt.objects.values_list("refunded", flat=True)) == {True}
    assert set(EndpointState.objects.values_list("failing_since", "paused_since")) == {(None, None)}
    assert AttemptCount.objects.aggregate(n=Sum("count")) == {"n": 20}


def test_failures_that_were_the_endpoints_own_are_kept(platform):
    first, *_ = platform.add(21)
    platform.silent = [first]
    platform.send([first])
    platform.silent, platform.status = [], 500
    platform.wait(16)
    platform.silent = platform.merchants

    platform.send()

    assert ours()
    kept = Attempt.objects.filter(FAILED).get()
    assert (kept.status_code, kept.number, kept.delivery.failures) == (500, 2, 1)
    assert kept.endpoint.state.failing_since == kept.finished_at


def test_each_endpoint_is_tried_every_ten_seconds_and_then_catches_up(platform, settings):
    settings.WEBHOOKS_SUSPEND_AFTER_EVENTS, settings.WEBHOOKS_SUSPEND_MIN_SECONDS = 3, 0
    platform.silent = platform.add(20)
    platform.send(each=4)
    platform.wait(11)

    tried = []
    for seconds in (5, 6, 11):
        platform.wait(seconds)
        suspension.suspend_unhealthy()
        tried.append(len(platform.receiver.requests))
    platform.silent = []
    platform.wait(11)

    assert tried == [0, 20, 20]
    assert not ours()
    assert set(Delivery.objects.values_list("status", "failures")) == {("DELIVERED", 0)}
    assert set(Endpoint.objects.values_list("status")) == {("ACTIVE",)}
    assert not Notice.objects.exists()


def test_a_gap_in_our_own_trying_does_not_end_it(platform, clock):
    platform.silent = platform.add(20)
    platform.send()

    clock.shift(300)
    suspension.suspend_unhealthy()

    assert ours()


def test_it_ends_after_two_hours_and_only_an_answer_allows_another(platform, clock):
    platform.silent = platform.add(20)
    platform.send()
    clock.shift(outages.LONGEST)
    suspension.suspend_unhealthy()

    platform.wait(1)
    assert (ours(), failures()) == (False, 20)

    platform.silent = []
    platform.wait(61)
    platform.silent = platform.merchants
    platform.send()
    assert ours()


def test_one_answered_probe_ends_the_wait(platform):
    platform.silent = platform.add(20)
    platform.send(each=3)
    assert ours()
    platform.silent = []

    platform.wait(pacing.PROBE_SECONDS + 1)

    assert statuses() == {"DELIVERED": 80}


def test_what_fails_after_an_outage_is_not_given_back(platform, clock):
    platform.silent = platform.add(20)
    platform.send()
    clock.shift(outages.LONGEST)
    outages.review()

    platform.wait(1)
    attempt_refunds.give_back()

    assert (ours(), failures()) == (False, 20)
