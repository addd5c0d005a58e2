"""A recovery that is too long for a request becomes a job, and jobs take turns."""

import threading
from datetime import timedelta

import pytest
from django.utils import timezone

from testbed import wait_until
from tests import races, steps
from tests.api.calls import answer, refusal
from tests.portal.visitor import Visitor
from webhooks import endpoints
from webhooks.history import replay
from webhooks.models import BulkJob, Delivery
from webhooks.operations import clock_repair
from webhooks.support import job_leases, jobs, merchant_recovery

START = timezone.now() - timedelta(hours=1)


@pytest.fixture(autouse=True)
def _small_limits(monkeypatch):
    monkeypatch.setattr(merchant_recovery, "MOST_AT_ONCE", 4)
    monkeypatch.setattr(replay, "STEP", 2)


@pytest.fixture
def missing(merchant, make_endpoint):
    """`missing(n)` is an endpoint that was registered after n events."""

    def missing(count, merchant=merchant):
        steps.publish_many(merchant, count)
        return make_endpoint(merchant=merchant)

    return missing


@pytest.fixture
def step(monkeypatch):
    """Runs the jobs for one step."""

    def step():
        with monkeypatch.context() as patch:
            patch.setattr(jobs, "TURN_SECONDS", 0)
            jobs.run()

    return step


def recover(shop, endpoint, since=START):
    return shop.post(f"/endpoints/{endpoint.id}/recover", since=since.isoformat())


def test_up_to_the_limit_it_is_done_in_the_request(shop, missing):
    assert answer(recover(shop, missing(4)), 202) == {"deliveries": 4}
    assert not BulkJob.objects.exists()


def test_beyond_the_limit_the_merchant_polls_a_job(shop, outsider, missing, step):
    started = answer(recover(shop, missing(5)), 202)
    path = f"/jobs/{started['job']['id']}"
    assert (started["deliveries"], started["job"]["status"]) == (0, "WAITING")
    assert steps.statuses() == {}

    step(), step()
    running = {"status": "RUNNING", "total": 5, "examined": 2, "deliveries": 2, "finished_at": None}
    assert answer(shop.get(path)).items() >= running.items()
    jobs.run()

    finished = {"status": "FINISHED", "examined": 5, "deliveries": 5, "error": None}
    assert answer(shop.get(path)).items() >= finished.items()
    assert steps.statuses() == {"PENDING": 5}
    refusal(outsider.get(path), 404)


def test_a_job_says_why_it_failed(shop, missing):
    endpoint = missing(5)
    started = answer(recover(shop, endpoint), 202)
    endpoints.delete(steps.OWNER, endpoint)
    jobs.run()

    job = answer(shop.get(f"/jobs/{started['job']['id']}"))
    assert (job["status"], "has been deleted" in job["error"]) == ("FAILED", True)


def test_a_repeat_joins_a_job_that_has_not_begun_and_brings_it_up_to_date(
    shop, missing, merchant, step
):
    endpoint = missing(5)
    first = answer(recover(shop, endpoint), 202)
    step()
    [later] = steps.publish_many(merchant, 1)
    Delivery.objects.filter(event=later).delete()

    assert answer(recover(shop, endpoint), 202)["job"]["id"] == first["job"]["id"]
    jobs.run()

    assert steps.statuses() == {"PENDING": 6}


def test_a_repeat_covers_what_has_died_behind_a_running_job(
    shop, missing, receiver, dispatch, step
):
    endpoint = missing(5)
    recover(shop, endpoint)
    step(), step()
    receiver.answer(404)
    dispatch()

    recover(shop, endpoint), recover(shop, endpoint)
    jobs.run()

    assert (BulkJob.objects.count(), steps.statuses()) == (2, {"DEAD": 2, "PENDING": 5})


def test_a_merchant_can_queue_only_so_many_jobs(shop, missing, monkeypatch):
    monkeypatch.setattr(merchant_recovery, "MOST_OPEN_JOBS", 2)
    endpoint = missing(5)

    calls = [recover(shop, endpoint, START - timedelta(hours=n)) for n in range(3)]

    assert [call.status_code for call in calls] == [202, 202, 429]


def test_a_merchants_many_jobs_get_one_turn_between_them(shop, missing, make_merchant, step):
    endpoint, other = missing(20), missing(5, make_merchant("other"))
    for hours in range(10):
        recover(shop, endpoint, START - timedelta(hours=hours))
    theirs = merchant_recovery.recover(steps.OWNER, other, START).job
    staffs = jobs.recover(steps.STAFF, endpoint, START, None, None)

    for _ in range(9):
        step()

    examined = dict(BulkJob.objects.exclude(examined=0).values_list("id", "examined"))
    assert examined == {BulkJob.objects.earliest("id").id: 4, theirs.id: 4, staffs.id: 4}


@pytest.mark.parametrize("jump", [job_leases.LEASE * 1.1, -timedelta(hours=1)])
def test_a_dead_workers_job_is_taken_over_whichever_way_the_clock_goes(shop, missing, clock, jump):
    recover(shop, missing(5))
    clock.shift(timedelta(hours=1))
    BulkJob.objects.update(leased_until=timezone.now() + job_leases.LEASE)
    jobs.run()
    assert steps.statuses() == {}

    clock.shift(jump)
    clock_repair.repair()
    jobs.run()

    assert steps.statuses() == {"PENDING": 5}


@pytest.mark.postgresql
@races.committing
def test_jobs_leave_a_workers_other_threads_free(missing, make_merchant, monkeypatch):
    for number in range(4):
        merchant_recovery.recover(steps.OWNER, missing(5, make_merchant(f"m{number}")), START)
    real, busy, go_on = replay.queue_wanted, [], threading.Event()

    def slowly(*arguments):
        busy.append(True)
        go_on.wait(30)
        return real(*arguments)

    monkeypatch.setattr(replay, "queue_wanted", slowly)
    runs = [races.elsewhere(jobs.run) for _ in range(4)]
    wait_until(lambda: len(busy) + sum(run.done() for run in runs) == 4)
    taken = len(busy)
    go_on.set()
    for run in runs:
        run.result(60)

    assert taken == 2


@pytest.mark.postgresql
@races.committing
def test_a_step_is_undone_if_its_job_was_stopped_meanwhile(missing, step, monkeypatch):
    job = merchant_recovery.recover(steps.OWNER, missing(5), START).job
    step()
    real = replay.queue_wanted

    def stopped_meanwhile(*arguments):
        races.elsewhere(lambda: jobs.stop(steps.STAFF, job)).result(30)
        return real(*arguments)

    monkeypatch.setattr(replay, "queue_wanted", stopped_meanwhile)
    jobs.run()

    job.refresh_from_db()
    assert (job.status, job.sent, steps.statuses()) == ("STOPPED", 0, {})


def test_the_portal_follows_the_job(missing, merchant, step):
    owner, endpoint = Visitor.of(merchant), missing(5)

    page = owner.post("recover", endpoint, since=START).submit()
    assert "data-live" in page.html
    step(), step()
    assert "2 events queued · looked at 2 of 5" in owner.open(page.path)
    assert page.path in owner.open("endpoint", endpoint).links()
    jobs.run()

    finished = owner.open(page.path)
    assert "5 events queued" in finished
    assert "data-live" not in finished.html
    assert page.path not in owner.open("endpoint", endpoint).links()
