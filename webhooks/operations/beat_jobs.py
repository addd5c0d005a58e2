"""The recurring jobs. Each may run twice at once, or be skipped, without harm."""

from typing import NamedTuple

from django_celery_beat.models import IntervalSchedule, PeriodicTask

from webhooks import formats

# A job that runs over this many times less often than it was installed to counts as stopped.
MOST_SLOWDOWN = 10


class Job(NamedTuple):
    name: str
    task: str
    seconds: int
    # What goes wrong while it does not run, to follow "It is paused, so".
    without_it: str
    # The first format whose workers have the task.
    since_format: int = 1


JOBS = (
    Job(
        "Suspend unhealthy endpoints",
        "webhooks.suspend_unhealthy",
        10,
        "no endpoint is suspended and no merchant is told that theirs is broken",
    ),
    Job(
        "Hold and release deliveries",
        "webhooks.reconcile",
        10,
        "held deliveries may stay held after their endpoint is active again",
    ),
    Job(
        "Send notices", "webhooks.send_notices", 10, "merchants are not told of their dead letters"
    ),
    Job(
        "Send operational events",
        "webhooks.announce",
        10,
        "the platform's own endpoints hear of no failure",
    ),
    Job(
        "Erase retired secrets",
        "webhooks.erase_retired_secrets",
        10,
        "retired secrets stay in the database",
    ),
    Job(
        "Repair times after a clock correction",
        "webhooks.repair_times",
        10,
        "what was stored while a clock ran ahead waits until that time comes again",
        since_format=3,
    ),
    Job(
        "Count accepted events",
        "webhooks.tally_acceptances",
        10,
        "the count of accepted events takes ever longer to read",
    ),
    Job(
        "Announce deprecations and carry out sunsets",
        "webhooks.run_sunsets",
        10,
        "merchants are not told of deprecations and no version is retired",
    ),
    Job(
        "Run bulk jobs",
        "webhooks.run_bulk_jobs",
        10,
        "a bulk job that was interrupted never finishes",
    ),
    Job(
        "Prune old events",
        "webhooks.prune_events",
        10,
        "payloads are kept past the retention period and the disk fills",
    ),
    Job(
        "Expire held deliveries and tidy up",
        "webhooks.tidy",
        300,
        "held deliveries never expire, old records pile up, and merchants are not told of "
        "endpoints that keep failing or fall behind",
    ),
    Job(
        "Warn of expiring certificates",
        "webhooks.warn_of_expiring_certificates",
        300,
        "client certificates expire without a warning",
    ),
    Job(
        "Check TLS 1.2 deadlines",
        "webhooks.check_tls_deadlines",
        10,
        "nobody is warned before an endpoint's time on TLS 1.2 ends, and its deliveries are not "
        "released once it has TLS 1.3",
        since_format=3,
    ),
    Job(
        "Forward inbound events",
        "webhooks.inbound.relay",
        10,
        "providers' events are not forwarded",
    ),
    Job(
        "Prune inbound receipts",
        "webhooks.inbound.prune",
        60,
        "providers' payloads are kept past their retention periods",
    ),
)


def every(seconds: int) -> IntervalSchedule:
    pace = {"every": seconds, "period": IntervalSchedule.SECONDS}
    return IntervalSchedule.objects.filter(**pace).first() or IntervalSchedule.objects.create(
        **pace
    )


def install() -> None:
    """Add the jobs that are missing. What an operator has changed in admin stays."""
    for job in _in_force():
        PeriodicTask.objects.get_or_create(
            name=job.name,
            defaults={
                "task": job.task,
                "interval": every(job.seconds),
                # Runs that queued up while no worker was there are dropped.
                "expire_seconds": max(60, job.seconds),
            },
        )


def stopped() -> dict[str, str]:
    """A sentence for each job that someone has paused, deleted or slowed too far, by its task."""
    rows = {row.name: row for row in PeriodicTask.objects.select_related("interval")}
    return {
        job.task: f"The job “{job.name}” {state}, so {job.without_it}."
        for job in _in_force()
        if (state := _why_stopped(job, rows.get(job.name)))
    }


def _in_force() -> list[Job]:
    """A new job waits for the end of an upgrade, since the last release's workers lack it."""
    number = formats.in_force()
    return [job for job in JOBS if job.since_format <= number]


def _why_stopped(job: Job, row: PeriodicTask | None) -> str:
    if row is None:
        return "has been deleted"
    if not row.enabled:
        return "is paused"
    if row.interval and (seconds := row.interval.schedule.seconds) > MOST_SLOWDOWN * job.seconds:
        return f"runs only every {seconds:,.0f} s"
    return ""
