"""What the front page says when the service is not keeping a promise."""

from datetime import timedelta

from django.utils import timezone
from django_celery_beat.models import PeriodicTask

from webhooks.models import EndpointState, Heartbeat, Outage, Tally
from webhooks.reporting.tallies import Tallies


def test_a_paused_job_has_a_line_until_it_is_resumed(viewer):
    line = "“Suspend unhealthy endpoints” is paused, so no endpoint is suspended"
    job = PeriodicTask.objects.filter(task="webhooks.suspend_unhealthy")

    job.update(enabled=False)
    assert line in viewer.open("/admin/")

    job.update(enabled=True)
    assert line not in viewer.open("/admin/")


def test_a_heartbeat_from_a_clock_that_ran_ahead_is_no_sign_of_life(viewer):
    ahead = timezone.now() + timedelta(hours=1)
    Heartbeat.objects.create(role="dispatcher", process="a", seen_at=ahead)

    assert "No dispatcher is running" in viewer.open("/admin/")
    assert "a dispatcher Silent" in viewer.open(Heartbeat).text


def test_our_own_outage_has_a_line_while_it_lasts(viewer):
    Outage.objects.create(started_at=timezone.now(), detected_at=timezone.now(), merchants=40)
    assert "probably in our own network" in viewer.open("/admin/")

    Outage.objects.update(ended_at=timezone.now())
    assert "probably in our own network" not in viewer.open("/admin/")


def test_missed_events_and_reduced_attempts_have_a_line(viewer):
    tallies = Tallies()
    tallies.add(Tally.Metric.VERSION_MISSED, "payment.captured v1")
    tallies.add(Tally.Metric.REDUCED_ATTEMPTS)
    tallies.save()

    page = viewer.open("/admin/")
    assert "Endpoints missed events" in page
    assert "refused the details of an attempt" in page


def test_paused_endpoints_are_counted(viewer, make_endpoint, receiver):
    paused, _ = make_endpoint(receiver.url("/paused")), make_endpoint(receiver.url("/well"))
    EndpointState.objects.filter(endpoint=paused).update(paused_since=timezone.now())

    assert "Paused 1 endpoint" in viewer.open("/admin/")
