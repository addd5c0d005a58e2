"""Starts the watchdog, and the heartbeats of workers and beat, in the processes that need them."""

from typing import Any

from celery import signals

from webhooks.operations import watchdog
from webhooks.operations.beat_jobs import JOBS
from webhooks.reporting import heartbeats

_RECURRING = {job.task for job in JOBS}


# Not `worker_ready`, which waits for the broker.
@signals.worker_init.connect
def _watch(**signal: Any) -> None:
    signals.task_postrun.connect(_pulse_worker)
    watchdog.start()


@signals.beat_init.connect
def _follow_beat(**signal: Any) -> None:
    signals.after_task_publish.connect(_pulse_beat)


def _pulse_worker(sender: Any, **signal: Any) -> None:
    if sender.name in _RECURRING:
        heartbeats.pulse(heartbeats.WORKER)


def _pulse_beat(**signal: Any) -> None:
    heartbeats.pulse(heartbeats.BEAT)
