"""A thread in every worker and dispatcher that looks for incidents and mails them itself.

It needs neither beat nor the broker, so it can report that they have stopped. It also reports a
database that cannot store anything, without which it can report nothing else.
"""

import logging
import threading
import time
from datetime import timedelta

from django import db
from django.conf import settings
from django.db.models import Q
from django.db.models.functions import Now

from webhooks.messaging import notices
from webhooks.models import JobLock
from webhooks.operations import incidents, storage
from webhooks.operations.storage_alarm import StorageAlarm

logger = logging.getLogger(__name__)


def start() -> None:
    threading.Thread(target=_run, name="watchdog", daemon=True).start()


def check() -> None:
    if _take_turn():
        incidents.review()
        notices.send_due()


def _interval() -> timedelta:
    return timedelta(seconds=settings.WEBHOOKS_STALL_SECONDS / 4)


def _run() -> None:
    alarm = StorageAlarm()
    while True:
        time.sleep(_interval().total_seconds())
        try:
            fault = storage.fault()
            alarm.follow(fault)
            if not fault:
                check()
        except Exception as error:
            logger.warning("The watchdog could not look for incidents: %s", error)
        finally:
            db.connection.close()


def _take_turn() -> bool:
    """True for only one process in each interval, however many are running."""
    JobLock.objects.get_or_create(job="watchdog")
    # A turn that is dated in the future was taken before the clock was put back. The watchdog
    # cannot wait for `clock_repair`, which needs beat.
    due = Q(started_at=None) | ~Q(started_at__range=(Now() - _interval(), Now() + _interval()))
    return bool(JobLock.objects.filter(due, job="watchdog").update(started_at=Now()))
