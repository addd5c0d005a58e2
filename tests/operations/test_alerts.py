from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone
from django_celery_beat.models import PeriodicTask

from webhooks.messaging import notices
from webhooks.models import (
    Delivery,
    EndpointState,
    Heartbeat,
    JobLock,
    Outage,
    RejectedPublish,
    Tally,
)
from webhooks.operations import alerts, beat_jobs, incidents, source_alerts, watchdog
from webhooks.publishing import task_intake
from webhooks.reporting import heartbeats
from webhooks.reporting.tallies import Tallies


@pytest.fixture(autouse=True)
def all_alive(db, settings):
    settings.WEBHOOKS_OPS_EMAILS = ["oncall@example.com"]
    settings.WEBHOOKS_STALL_SECONDS = 1800
    for role in heartbeats.ROLES:
        Heartbeat.objects.create(role=role, process="a:1", seen_at=timezone.now())


def firing():
    return [alert.name.removeprefix("Webhooks") for alert in alerts.ALERTS if alert.find()]


def last_seen(*roles, hours):
    Heartbeat.objects.filter(role__in=roles).update(seen_at=timezone.now() - timedelta(hours=hours))


def review(times=2, minutes_later=0):
    with time_machine.travel(timezone.now() + timedelta(minutes=minutes_later)):
        for _ in range(times):
            incidents.review()
        notices.send_due()


def test_a_healthy_service_raises_none(endpoint, publish, dispatch):
    publish()
    dispatch()

    assert firing() == []


@pytest.mark.parametrize(
    ("silent", "alert"),
    [
        (["dispatcher"], "DispatcherStalled"),
        (["worker"], "WorkerStalled"),
        (["beat", "worker"], "BeatStalled"),
    ],
)
def test_a_stall_is_laid_to_the_role_that_caused_it(silent, alert):
    last_seen(*silent, hours=1)

    assert firing() == [alert]


@pytest.mark.parametrize(
    ("late", "minutes_ago", "expected"), [(1, 0, []), (2, 0, ["ServiceLevelMissed"]), (2, 11, [])]
)
def test_the_service_level_is_99_percent_within_a_minute(late, minutes_ago, expected):
    tallies = Tallies()
    for seconds in [61] * late + [59] * (100 - late):
        tallies.add_latency(Tally.Metric.FIRST_ATTEMPT_LATENCY, seconds)
    tallies.save(timezone.now() - timedelta(minutes=minutes_ago))

    assert firing() == expected


def test_a_delivery_that_nobody_sends_is_overdue(endpoint, publish):
    publish()
    Delivery.objects.update(due_at=timezone.now() - timedelta(minutes=11))

    assert firing() == ["DeliveriesOverdue"]


def test_a_paused_endpoints_backlog_is_not_overdue(endpoint, publish, scrape):
    publish()
    Delivery.objects.update(due_at=timezone.now() - timedelta(minutes=11))
    EndpointState.objects.update(paused_since=timezone.now())

    assert firing() == []
    assert scrape()["webhooks_endpoints_paused"] == 1


def own_outage(**fields):
    began = timezone.now() - timedelta(minutes=1)
    return Outage.objects.create(started_at=began, detected_at=began, merchants=40, **fields)


def test_our_own_outage_is_mailed_at_first_sight_and_once(mailoutbox, scrape):
    own_outage()

    review(times=1)
    assert "40 merchants stopped answering" in mailoutbox[0].body
    assert scrape()["webhooks_own_outage"] == 1

    Outage.objects.update(ended_at=timezone.now())
    review()
    assert len(mailoutbox) == 1
    assert (scrape()["webhooks_own_outage"], scrape()["webhooks_own_outages_total"]) == (0, 1)


def test_an_outage_is_mailed_although_it_was_over_first_and_mail_could_not_leave(settings, mailbox):
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", mailbox.port
    mailbox.stop()
    own_outage(ended_at=timezone.now())
    review(times=1)

    mailbox.start()
    review(minutes_later=11)

    [mail] = mailbox.messages()
    assert mail["Subject"] == "[Webhooks] An outage of ours keeps webhooks from merchants"
    assert firing() == ["OwnOutage"]
    Outage.objects.update(ended_at=timezone.now() - timedelta(minutes=11))
    assert firing() == []


@pytest.mark.parametrize(
    ("metric", "label", "alert", "series"),
    [
        ("reduced_attempts", "", "AttemptsReduced", "reduced_attempts"),
        ("version_missed", "payment.captured v1", "VersionMissed", "versions_missed"),
    ],
)
def test_one_such_count_is_an_alert(scrape, metric, label, alert, series):
    tallies = Tallies()
    tallies.add(metric, label)
    tallies.save()

    assert firing() == [alert]
    assert scrape()[f"webhooks_{series}_total"] == 1


def test_dead_letters_alert_at_the_set_depth(answering, publish, dispatch, settings):
    settings.WEBHOOKS_ALERT_DEAD_LETTERS = 2
    answering(410)
    for expected in ([], ["DeadLetters"]):
        publish()
        dispatch()
        assert firing() == expected


@pytest.mark.parametrize("handled", ["replayed_at", "dismissed_at"])
def test_a_rejected_publish_alerts_until_it_is_replayed_or_dismissed(handled):
    task_intake.accept_one("task-1", (), {"merchant": "nobody"})
    assert firing() == ["PublishesRejected"]

    RejectedPublish.objects.update(**{handled: timezone.now()})
    assert firing() == []


@pytest.mark.parametrize(
    ("stop", "state"),
    [
        (lambda jobs: jobs.update(enabled=False), "is paused"),
        (lambda jobs: jobs.delete(), "has been deleted"),
        (lambda jobs: jobs.update(interval=beat_jobs.every(86_400)), "runs only every 86,400 s"),
    ],
)
def test_each_job_that_someone_stops_is_mailed_by_name(mailoutbox, scrape, stop, state):
    for job in beat_jobs.JOBS:
        stop(PeriodicTask.objects.filter(task=job.task))
        review()

    assert len(mailoutbox) == scrape()["webhooks_stopped_jobs"] == len(beat_jobs.JOBS)
    for job, mail in zip(beat_jobs.JOBS, mailoutbox, strict=True):
        assert f"“{job.name}” {state}, so " in mail.body


def test_a_job_may_be_slowed_a_little():
    PeriodicTask.objects.update(interval=beat_jobs.every(60))

    assert firing() == []


def test_an_incident_is_mailed_once_however_long_it_lasts(mailoutbox):
    last_seen("beat", hours=1)

    review()
    review(minutes_later=20)

    [mail] = mailoutbox
    assert (mail.to, mail.subject) == (["oncall@example.com"], "[Webhooks] Beat has stalled")


def test_what_only_one_review_saw_is_no_incident(mailoutbox):
    for hours in (1, 0, 1, 0):
        last_seen("beat", hours=hours)
        review(times=1)

    assert mailoutbox == []


@pytest.mark.parametrize(("clear_for_minutes", "mails"), [(5, 1), (11, 2)])
def test_a_relapse_is_a_new_incident_only_after_a_calm(mailoutbox, clear_for_minutes, mails):
    last_seen("dispatcher", hours=1)
    review()
    last_seen("dispatcher", hours=0)
    review(minutes_later=clear_for_minutes)

    last_seen("dispatcher", hours=1)
    review(minutes_later=clear_for_minutes)

    assert len(mailoutbox) == mails


def test_endpoints_failing_together_share_a_mail_and_hide_no_later_one(
    answering, publish, dispatch, settings, mailoutbox
):
    settings.WEBHOOKS_SUSPEND_AFTER_EVENTS = 1
    endpoints = []
    for count in (2, 1):
        endpoints += [answering(500, "/a&b?shop=private") for _ in range(count)]
        publish()
        dispatch()
        review()

    named = [[str(endpoint.id) in mail.body for endpoint in endpoints] for mail in mailoutbox]
    assert named == [[True, True, False], [False, False, True]]
    assert "/a&b" in mailoutbox[0].body
    assert "private" not in mailoutbox[0].body


def test_a_broken_condition_does_not_silence_the_others(monkeypatch, mailoutbox):
    broken = alerts.Alert("Broken", "", lambda: 1 / 0, "")
    monkeypatch.setattr(alerts, "ALERTS", (broken, *alerts.ALERTS))
    last_seen("beat", hours=1)

    review()

    assert len(mailoutbox) == 1


def test_watchdogs_take_turns_and_mail_by_themselves(mailoutbox):
    last_seen("beat", hours=1)
    watchdog.check()
    watchdog.check()
    assert mailoutbox == []

    JobLock.objects.update(started_at=timezone.now() - timedelta(hours=1))
    watchdog.check()

    assert len(mailoutbox) == 1


@pytest.mark.parametrize(
    ("hours_ago", "lag", "expected"),
    [
        (0, 10, set()),
        (0, source_alerts.KAFKA_LAG, {"KafkaLagging"}),
        (1, 0, {"KafkaStalled"}),
        pytest.param(25, 0, set(), id="retired"),
    ],
)
def test_a_kafka_consumer_that_stops_or_falls_behind(hours_ago, lag, expected):
    seen_at = timezone.now() - timedelta(hours=hours_ago)
    Heartbeat.objects.create(role="kafka", process="host:1", seen_at=seen_at, lag=lag)

    assert set(firing()) == expected


def test_the_lag_of_a_killed_consumer_is_not_added_to_that_of_its_successor():
    killed = timezone.now() - timedelta(seconds=30)
    lag = source_alerts.KAFKA_LAG - 1
    Heartbeat.objects.create(role="kafka", process="host:1", seen_at=killed, lag=lag)
    Heartbeat.objects.create(role="kafka", process="host:2", seen_at=timezone.now(), lag=lag)

    assert set(firing()) == set()
