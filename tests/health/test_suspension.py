import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from merchants.models import AuditEntry
from tests import races
from tests.steps import OWNER, publish_many, statuses
from webhooks import endpoints
from webhooks.contract import clocks
from webhooks.health import failure_rule, pings, suspension
from webhooks.history import replay
from webhooks.models import EndpointState, Event, Notice

pytestmark = pytest.mark.django_db

SUSPENDED = "SUSPENDED_UNHEALTHY"


@pytest.fixture(autouse=True)
def _at_once(settings):
    settings.WEBHOOKS_SUSPEND_MIN_SECONDS = 0


@pytest.fixture
def send(merchant, endpoint, receiver, dispatch):
    """New events that all get this answer. A 410 leaves no retry to fail again later."""

    def events(count, answer=410):
        receiver.answer(answer)
        publish_many(merchant, count)
        dispatch()

    return events


@pytest.fixture
def after_the_job(endpoint):
    def status():
        suspension.suspend_unhealthy()
        endpoint.refresh_from_db()
        return endpoint.status

    return status


def test_49_failed_events_do_not_suspend_and_the_50th_does(send, after_the_job):
    send(49, 500)
    assert after_the_job() == "ACTIVE"

    send(1, 500)

    assert after_the_job() == SUSPENDED
    assert statuses() == {"HELD": 50}


def test_an_event_counts_once_however_often_it_fails(
    endpoint, send, after_the_job, dispatch, settings
):
    settings.WEBHOOKS_RETRY_DELAYS = [0] * 7
    send(1, 500)
    assert endpoint.attempts.count() == 8
    send(48)
    replay.redeliver(OWNER, Event.objects.first())
    dispatch()

    assert after_the_job() == "ACTIVE"
    assert failure_rule.failed_events(endpoint) == 49


def test_a_success_in_between_starts_the_count_again(send, after_the_job):
    send(49)
    send(1, 200)
    send(49)
    assert after_the_job() == "ACTIVE"

    send(1)
    assert after_the_job() == SUSPENDED


def test_a_success_before_the_job_runs_saves_it(send, after_the_job, clock):
    send(50)
    clock.shift(11)
    send(1, 200)

    assert after_the_job() == "ACTIVE"


@pytest.mark.parametrize(("age", "status"), [(7199, SUSPENDED), (7201, "ACTIVE")])
def test_a_failure_counts_for_two_hours(endpoint, send, after_the_job, clock, age, status):
    send(1)
    first = endpoint.attempts.get().finished_at
    clock.shift(3600)
    send(49)

    clock.move_to(first.timestamp() + age, tick=False)

    assert after_the_job() == status


def test_failures_count_only_at_their_own_endpoint(make_endpoint, receiver, send, after_the_job):
    healthy = make_endpoint(url=receiver.url("/healthy"))
    receiver.answer(200, path="/healthy")
    send(50)

    assert after_the_job() == SUSPENDED
    healthy.refresh_from_db()
    assert healthy.status == "ACTIVE"


def test_pings_and_samples_count_neither_for_nor_against(endpoint, receiver, send, after_the_job):
    send(49)
    for answer in (500, 200):
        receiver.answer(answer)
        pings.verify(OWNER, endpoint)
        pings.send_sample(OWNER, endpoint, "payment.captured")
        assert after_the_job() == "ACTIVE"

    send(1)
    assert after_the_job() == SUSPENDED


@races.committing
def test_the_job_firing_twice_suspends_and_writes_once(send, after_the_job):
    send(50)

    races.at_once(suspension.suspend_unhealthy, suspension.suspend_unhealthy)

    assert after_the_job() == SUSPENDED
    assert Notice.objects.count() == 1
    assert AuditEntry.objects.filter(action="endpoint.suspended").count() == 1


def test_a_suspension_survives_disabling_and_enabling(endpoint, receiver, send, after_the_job):
    send(50)
    after_the_job()

    endpoints.disable(OWNER, endpoint)
    assert endpoint.status == "DISABLED"
    endpoints.enable(OWNER, endpoint)
    send(1, 200)

    assert after_the_job() == SUSPENDED
    assert len(receiver.requests) == 50
    assert Notice.objects.count() == 1


@pytest.mark.parametrize("disabled", [False, True])
def test_after_verifying_it_takes_50_new_failures_and_sends_a_new_email(
    endpoint, receiver, send, after_the_job, disabled
):
    send(50)
    after_the_job()
    endpoints.update(OWNER, endpoint, enabled=not disabled)
    receiver.answer(200)
    pings.verify(OWNER, endpoint)
    after_the_job()
    endpoints.enable(OWNER, endpoint)

    send(49)
    assert after_the_job() == "ACTIVE"
    send(1)
    assert after_the_job() == SUSPENDED
    assert Notice.objects.count() == 2


def test_a_run_that_is_out_of_time_leaves_the_rest_to_the_next(make_endpoint, send, monkeypatch):
    make_endpoint()
    send(50)
    monkeypatch.setattr(clocks, "RUN_SECONDS", 0)

    emails = []
    for _ in range(2):
        suspension.suspend_unhealthy()
        emails.append(Notice.objects.count())

    assert emails == [1, 2]


def test_endpoints_that_are_only_paused_cost_the_job_no_query_each(
    make_endpoint, send, settings, django_assert_num_queries
):
    settings.WEBHOOKS_SUSPEND_MIN_SECONDS, settings.WEBHOOKS_SUSPEND_AFTER_EVENTS = 600, 1
    send(1)
    with CaptureQueriesContext(connection) as with_one:
        suspension.suspend_unhealthy()
    for _ in range(5):
        make_endpoint()
    send(1)
    assert EndpointState.objects.paused().count() == 6

    with django_assert_num_queries(len(with_one)):
        suspension.suspend_unhealthy()
