"""The job that repairs times: whose clock it believes, and what it costs."""

from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from merchants.models import ApiKey
from webhooks import models
from webhooks.messaging import notices
from webhooks.operations import clock_repair
from webhooks.reporting import heartbeats

pytestmark = pytest.mark.django_db
HOUR = timedelta(hours=1)


@pytest.fixture
def fail(endpoint, receiver, publish, dispatch):
    """Leaves a retry, a failing endpoint, its counts and an email."""

    def fail():
        receiver.answer(500)
        publish()
        dispatch()
        notices.store("a", None, "Queued", "Text")

    return fail


def stored():
    kinds = ("Delivery", "Attempt", "AttemptCount", "EndpointState", "Notice", "Tally")
    return [list(getattr(models, kind).objects.order_by("pk").values()) for kind in kinds]


def durations():
    return [attempt.duration_ms for attempt in models.Attempt.objects.order_by("id")]


def statements():
    with CaptureQueriesContext(connection) as queries:
        clock_repair.repair()
    return [each["sql"] for each in queries if "webhooks_" in each["sql"]]


@pytest.mark.parametrize("wrong_by", [0, -3600, 3600])
def test_right_times_are_only_read_whatever_the_workers_clock_says(fail, clock, wrong_by):
    fail()
    before = stored()
    clock.shift(wrong_by)

    assert [statement.lstrip("(").split()[0] for statement in statements()] == ["SELECT"] * 3
    assert stored() == before


def test_a_worker_that_is_behind_repairs_to_the_databases_time(fail, clock):
    started = timezone.now()
    clock.shift(HOUR)
    fail()
    clock.shift(-2 * HOUR)

    clock_repair.repair()

    assert started < models.Delivery.objects.get().due_at < started + timedelta(minutes=1)


def test_nothing_moves_until_a_dispatchers_clock_has_been_corrected(fail, clock, monkeypatch):
    def pulse_as_a_dispatcher():
        with monkeypatch.context() as patch:
            patch.setattr(heartbeats, "this_process", lambda: "elsewhere:1")
            patch.setattr(heartbeats, "_next_pulse", {})
            heartbeats.pulse(heartbeats.DISPATCHER)

    clock.shift(HOUR)
    fail()
    pulse_as_a_dispatcher()
    clock.shift(-HOUR)
    before = stored()
    clock_repair.repair()
    assert stored() == before

    pulse_as_a_dispatcher()
    clock_repair.repair()
    assert models.Delivery.objects.get().due_at < timezone.now() + timedelta(seconds=16)


def test_one_run_leaves_no_time_ahead(fail, clock, merchant, monkeypatch):
    monkeypatch.setattr(clock_repair, "STEP", 1)
    clock.shift(HOUR)
    fail()
    fail()
    ahead = timezone.now()
    ApiKey.objects.create(merchant=merchant, last_used_at=ahead)
    models.Outage.objects.create(started_at=ahead, detected_at=ahead, ended_at=ahead, merchants=20)
    models.Bookmark.objects.create(job="retention", started_at=ahead)
    models.UnreadSource.objects.create(kind="kafka_topic", name="a", reason="Gone.", seen_at=ahead)
    of_state = ["failing_since", "paused_since", "resumed_at", "unanswered_since"]
    of_state += ["last_unanswered_at", "trial_started_at", "last_dead_at"]
    models.EndpointState.objects.update(**dict.fromkeys(of_state, ahead))
    took = durations()
    clock.shift(-HOUR)

    clock_repair.repair()

    for model, columns in {
        ApiKey: ["last_used_at"],
        models.Attempt: ["started_at", "finished_at"],
        models.AttemptCount: ["last_at"],
        models.Bookmark: ["started_at"],
        models.Delivery: ["due_at", "first_attempt_at"],
        models.EndpointState: of_state,
        models.Notice: ["due_at", "created_at"],
        models.Outage: ["started_at", "detected_at", "ended_at"],
        models.Tally: ["minute"],
    }.items():
        times = [time for row in model.objects.values_list(*columns) for time in row if time]
        assert max(times) < timezone.now() + timedelta(seconds=16), model
    assert not models.UnreadSource.objects.exists()
    assert durations() == took
