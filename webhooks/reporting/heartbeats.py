"""Heartbeats. Each is written by the work itself, so a process that is stuck writes none.

A dispatcher writes one from its loop, beat when the broker has taken one of its jobs, and a worker
when it has run one.
"""

import logging
import math
import os
import socket
import time
from contextlib import suppress
from datetime import timedelta

from django import db
from django.conf import settings
from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from webhooks.contract.clocks import TOLERANCE
from webhooks.models import Heartbeat

DISPATCHER, WORKER, BEAT = ROLES = ("dispatcher", "worker", "beat")
# Not every deployment has a Kafka consumer or an outbox reader.
KAFKA, OUTBOX = "kafka", "outbox"
PULSE_SECONDS = 5
FORGET_AFTER = timedelta(hours=1)

logger = logging.getLogger(__name__)
_next_pulse: dict[str, float] = {}


def this_process() -> str:
    return f"{socket.gethostname()}:{os.getpid()}"


def pulse(role: str, lag: int = 0) -> None:
    """Call it as often as you like: it writes once in five seconds, and never raises."""
    if time.monotonic() < _next_pulse.get(role, 0):
        return
    _next_pulse[role] = time.monotonic() + PULSE_SECONDS
    # The database's clock, so that a machine whose own is wrong does not look stalled.
    heartbeat = Heartbeat(
        role=role,
        process=this_process(),
        seen_at=Now(),
        lag=lag,
        stopped=False,
        own_time=timezone.now(),
    )
    try:
        with transaction.atomic():
            Heartbeat.objects.bulk_create(
                [heartbeat],
                update_conflicts=True,
                unique_fields=["role", "process"],
                update_fields=["seen_at", "own_time", "lag", "stopped"],
            )
    except Exception as error:
        logger.warning("The %s's heartbeat was not recorded (%s)", role, type(error).__name__)


def sign_off() -> None:
    """Say that this process is ending. If the database is away, it is soon taken for silent."""
    if _next_pulse:
        # Another thread may still be running, and would bring the heartbeat back.
        _next_pulse.update(dict.fromkeys(_next_pulse, math.inf))
        with suppress(db.Error):
            Heartbeat.objects.filter(process=this_process()).update(stopped=True)


def not_in_the_future() -> QuerySet[Heartbeat]:
    """A dead beat or worker cannot run the job that deletes its heartbeat from the future."""
    return Heartbeat.objects.filter(seen_at__lte=Now() + TOLERANCE)


def alive() -> QuerySet[Heartbeat]:
    stall = timedelta(seconds=settings.WEBHOOKS_STALL_SECONDS)
    return not_in_the_future().filter(seen_at__gte=Now() - stall, stopped=False)


def forget_departed() -> None:
    """Delete old heartbeats, except each role's newest, which says how long it has been silent."""
    newer = Heartbeat.objects.filter(role=OuterRef("role"), seen_at__gt=OuterRef("seen_at"))
    Heartbeat.objects.filter(Exists(newer), seen_at__lt=Now() - FORGET_AFTER).delete()
