"""What a dispatcher does while a stop is in force, and after it is lifted."""

import time
from contextlib import closing
from datetime import timedelta

import pytest

from testbed import Answer
from tests.dispatching import Dispatch
from tests.steps import OWNER, STAFF, attempts, publish_many, statuses
from webhooks.deliveries import stop_watch, stops
from webhooks.deliveries.stop_watch import StopWatch
from webhooks.dispatch import loading, recording
from webhooks.health import suspension
from webhooks.history import replay
from webhooks.models import Delivery, EndpointState, Event, Stop, Tally
from webhooks.operations import housekeeping, service_status

CAPTURED, FAILED = "payment.captured", "payment.failed"


def stop(**scope):
    return stops.create(STAFF, "A bad deploy", **scope)


def lift(made):
    stops.lift(STAFF, made.id)


def waiting(made):
    return stops.waiting([made])[made].value


@pytest.fixture
def after(receiver, dispatch, clock):
    """Lets this much time pass, and returns the ids of the events that are then sent."""

    def sent(time=0):
        receiver.requests.clear()
        clock.shift(time)
        dispatch()
        return [request.event_id for request in receiver.requests]

    return sent


@pytest.fixture
def new(endpoint, publish):
    return lambda type=CAPTURED, **options: str(publish(type, **options).id)


@pytest.mark.parametrize(
    ("scope", "covered"),
    [
        ({}, {0, 1, 2, 3}),
        ({"type": CAPTURED}, {0, 2}),
        ({"merchant": "acme"}, {0, 1}),
        ({"type": CAPTURED, "merchant": "acme"}, {0}),
    ],
)
def test_it_covers_its_scope_and_no_more(
    merchant, make_merchant, make_endpoint, new, after, scope, covered
):
    other = make_merchant("other")
    make_endpoint(merchant=other)
    ids = [new(type, merchant=each) for each in (merchant, other) for type in (CAPTURED, FAILED)]
    made = stop(**scope)

    assert sorted(after()) == sorted(id for n, id in enumerate(ids) if n not in covered)
    assert waiting(made) == len(covered)
    lift(made)
    assert sorted(after()) == sorted(ids[n] for n in covered)
    assert [each.number for each in attempts()] == [1] * 4
    assert not Tally.objects.filter(metric=Tally.Metric.UNANNOUNCED).exists()


def test_it_covers_retries_and_replays_and_outlives_its_dispatcher(
    endpoint, receiver, new, after, dispatch
):
    delivered = new()
    after()
    receiver.answer(500, 200)
    failed = new()
    after()
    made = stop()
    replay.redeliver(OWNER, Event.objects.get(id=delivered), endpoint)

    assert after(3600) == []
    dispatch.close()
    with closing(Dispatch()) as successor:
        successor()
        assert (receiver.requests, waiting(made)) == ([], 2)
        lift(made)
        successor()
    assert {request.event_id for request in receiver.requests} == {delivered, failed}


def test_a_delivery_waits_for_the_last_of_the_stops_that_cover_it(new, after):
    everything, captures = stop(), stop(type=CAPTURED)
    captured, failed = new(CAPTURED), new(FAILED)
    assert after() == []

    lift(everything)
    assert (after(), waiting(captures)) == ([failed], 1)
    lift(captures)
    assert after() == [captured]


@pytest.mark.parametrize("moment", ["before", "after"])
def test_a_stop_that_is_lifted_while_a_delivery_is_being_set_aside(new, after, monkeypatch, moment):
    record, id = recording.record, new()
    load = loading.load

    def load_under_a_stop(rows, **options):
        if rows and not Stop.objects.exists():
            stop()
        return load(rows, **options)

    def record_and_lift(flights):
        if moment == "after":
            record(flights)
        lift(Stop.objects.get())
        record(flights)

    monkeypatch.setattr(loading, "load", load_under_a_stop)
    monkeypatch.setattr(recording, "record", record_and_lift)
    assert after() == [id]


def test_a_stopped_backlog_leaves_the_queue_in_few_reads(merchant, new, after, monkeypatch):
    made, load, loaded = stop(type=CAPTURED), loading.load, []
    monkeypatch.setattr(loading, "load", lambda rows, **k: loaded.extend(rows) or load(rows, **k))
    publish_many(merchant, 500)
    others = publish_many(merchant, 10, type=FAILED)

    assert sorted(after()) == sorted(map(str, others))
    assert waiting(made) == 500
    assert len(loaded) < 50


def test_lifting_keeps_to_the_endpoints_rate(
    merchant, make_endpoint, receiver, dispatch, time_machine
):
    time_machine.move_to(time.time(), tick=False)
    make_endpoint(rate_limit=1)
    made = stop()
    publish_many(merchant, 10)
    dispatch()

    lift(made)
    assert dispatch() is not None
    assert 1 <= len(receiver.requests) <= 2


def test_later_events_of_an_ordered_subject_wait_and_keep_their_order(
    make_endpoint, publish, after
):
    make_endpoint(ordered=True)
    made = stop(type=CAPTURED)
    line = [str(publish(type, subject="a").id) for type in (CAPTURED, FAILED) * 3]
    other = str(publish(FAILED, subject="b").id)

    assert after() == [other]
    lift(made)
    assert after() == line


def test_it_uses_up_none_of_the_24_hours(receiver, new, after, clock):
    receiver.answer(Answer(503, {"Retry-After": "86400"}))
    new()
    after()
    first_attempt_at = Delivery.objects.get().first_attempt_at
    overlapping, unrelated = [stop(), stop(type=CAPTURED)], stop(type=FAILED)
    assert after(timedelta(hours=30)) == []
    for each in overlapping:
        lift(each)

    assert len(after(timedelta(hours=1))) == 1
    lift(unrelated)
    retry = Delivery.objects.get()
    assert (retry.status, retry.failures) == ("PENDING", 2)
    assert abs(retry.due_at - first_attempt_at - timedelta(hours=24 + 30)) < timedelta(minutes=1)


def test_the_wait_is_not_counted_as_lateness(new, after, clock):
    made = stop()
    new()
    after()
    clock.shift(3600)
    assert service_status.oldest_due_age() == timedelta()

    lift(made)
    clock.shift(20)
    assert 20 <= service_status.oldest_due_age().total_seconds() < 60
    assert len(after()) == 1
    assert not Tally.objects.filter(metric=Tally.Metric.FIRST_ATTEMPT_LATENCY).exists()


def test_nothing_waits_for_longer_than_the_retention_period(undated, new, after, clock, mailoutbox):
    stop()
    new()
    after()
    for days, status in ((28, "PENDING"), (3, "DEAD")):
        clock.shift(timedelta(days=days))
        housekeeping.tidy()
        assert statuses() == {status: 1}

    warning = Delivery.objects.get().endpoint.merchant.notices.get().body
    assert "The platform itself is holding 1 of them" in warning
    assert "bad deploy" not in warning


class TestHealth:
    @pytest.fixture(autouse=True)
    def _few_events(self, settings):
        settings.WEBHOOKS_SUSPEND_AFTER_EVENTS = 5

    @pytest.fixture
    def paused(self, merchant, endpoint, receiver, after):
        receiver.answer(503)
        publish_many(merchant, 5)
        after()
        assert EndpointState.objects.paused().exists()

    def test_stopped_events_take_no_probes_turn(self, paused, merchant, receiver, new, after):
        stop(type=CAPTURED)
        clear = new(FAILED)
        publish_many(merchant, 300)
        receiver.answer(200)

        assert after(11) == [clear]
        assert not EndpointState.objects.paused().exists()

    def test_what_waited_for_a_stop_serves_as_a_probe(self, paused, receiver, after):
        made = stop()
        assert (after(11), waiting(made)) == ([], 5)
        lift(made)
        receiver.answer(200)

        assert len(after(11)) == 5

    def test_the_time_stopped_does_not_lead_to_a_suspension(self, paused, endpoint, after):
        def status_after(seconds):
            assert len(after(seconds)) == 1
            suspension.suspend_unhealthy()
            endpoint.refresh_from_db()
            return endpoint.status

        made = stop()
        after(1200)
        lift(made)
        assert status_after(11) == "ACTIVE"
        assert status_after(600) == "SUSPENDED_UNHEALTHY"

    def test_a_stop_on_other_events_does_not_prevent_one(self, paused, endpoint, after):
        stop(type=FAILED)
        after(601)
        suspension.suspend_unhealthy()

        endpoint.refresh_from_db()
        assert endpoint.status == "SUSPENDED_UNHEALTHY"

    def test_events_behind_a_stopped_retry_pause_nobody(
        self, make_endpoint, receiver, publish, after
    ):
        make_endpoint(ordered=True)
        receiver.answer(500)
        publish(CAPTURED, subject="a")
        after()
        stop(type=CAPTURED)
        for _ in range(6):
            publish(FAILED, subject="a")

        assert after() == []
        assert not EndpointState.objects.paused().exists()


def test_no_request_starts_on_old_news_of_the_stops(db, monkeypatch):
    now = time.monotonic()
    monkeypatch.setattr(time, "monotonic", lambda: now)
    watch, long_ago = StopWatch(), now - 2
    assert watch.allows(CAPTURED, "acme", now)
    assert not watch.allows(CAPTURED, "acme", long_ago)

    watch.read()
    assert watch.allows(CAPTURED, "acme", long_ago)
    monkeypatch.setattr(stop_watch, "TAKES_EFFECT_SECONDS", 0)
    assert not watch.allows(CAPTURED, "acme", long_ago)
