"""What was stored while the clock ran an hour ahead must not mislead once it is corrected."""

from datetime import timedelta

import pytest
import time_machine
from celery import current_app
from django.utils import timezone
from django_celery_beat.models import PeriodicTask
from kombu.utils import symbol_by_name

from webhooks.messaging import notices
from webhooks.models import Heartbeat, Incident, JobLock, KeyFault, Tally
from webhooks.operations import beat_jobs, clock_repair, incidents, service_status, watchdog
from webhooks.reporting import counters, key_faults
from webhooks.reporting.tallies import Tallies

pytestmark = pytest.mark.django_db
HOUR = timedelta(hours=1)


@pytest.fixture(autouse=True)
def on_call(settings):
    settings.WEBHOOKS_OPS_EMAILS = ["oncall@example.com"]


def after(time):
    return time_machine.travel(timezone.now() + time)


def test_a_process_that_died_is_not_alive_and_is_forgotten():
    Heartbeat.objects.create(role="dispatcher", process="a:1", seen_at=timezone.now() + HOUR)

    assert not service_status.heartbeats()["dispatcher"].alive

    clock_repair.repair()
    assert not Heartbeat.objects.exists()


def test_a_key_fault_of_a_process_that_died_is_not_believed():
    KeyFault.objects.create(process="a:1", reason="Sealed.", seen_at=timezone.now() + HOUR)

    clock_repair.repair()

    assert key_faults.current() == []


def test_the_watchdog_goes_on_looking():
    JobLock.objects.create(job="watchdog", started_at=timezone.now() + HOUR)

    watchdog.check()

    assert Incident.objects.filter(alert="WebhooksBeatStalled").exists()


def test_an_incident_ends_on_time_so_that_the_next_is_reported(mailoutbox):
    def review_twice():
        incidents.review()
        incidents.review()

    with after(HOUR):
        review_twice()
    Heartbeat.objects.create(role="beat", process="a:1", seen_at=timezone.now())
    clock_repair.repair()
    review_twice()
    with after(timedelta(minutes=11)):
        review_twice()
        Heartbeat.objects.all().delete()
        review_twice()
        notices.send_due()

    assert [mail.subject for mail in mailoutbox].count("[Webhooks] Beat has stalled") == 2


def test_a_queued_email_is_sent(mailoutbox):
    with after(HOUR):
        notices.queue("a", None, "Queued", "webhooks/email/incident.txt")

    clock_repair.repair()
    notices.send_due()

    assert [mail.subject for mail in mailoutbox] == ["Queued"]


def test_counts_neither_stay_recent_nor_return_an_hour_later():
    metric, window = Tally.Metric.SUSPENSIONS, timedelta(minutes=10)
    with after(HOUR):
        tallies = Tallies()
        tallies.add(metric)
        tallies.save()

    clock_repair.repair()

    with after(window + timedelta(minutes=1)):
        assert counters.recent(metric, window).total() == 0
    with after(HOUR):
        assert counters.recent(metric, window).total() == 0
    assert [total.count for total in counters.totals() if total.metric == metric] == [1]


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("restarted", [False, True])
def test_beat_goes_on_running_every_job_and_noticing_changes(clock, restarted):
    class Beat(symbol_by_name(current_app.conf.beat_scheduler)):
        producer = None

        def apply_entry(self, entry, producer=None):
            started.add(entry.name)

    def run_for_the_longest_period(beat):
        started.clear()
        beat.tick()
        clock.shift(max(job.seconds for job in beat_jobs.JOBS) + 1)
        while beat.tick() <= 0:
            pass
        beat.sync()
        beat._finalize.cancel()

    beat_jobs.install()
    started, names = set(), {job.name for job in beat_jobs.JOBS}
    clock.shift(HOUR)
    beat = Beat(current_app)
    run_for_the_longest_period(beat)
    assert started == names

    clock.shift(-HOUR)
    beat = Beat(current_app) if restarted else beat
    run_for_the_longest_period(beat)
    assert started == names

    paused = PeriodicTask.objects.first()
    paused.enabled = False
    paused.save()
    run_for_the_longest_period(beat)
    assert started == names - {paused.name}
