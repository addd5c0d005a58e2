"""Emailing operators that the database cannot store anything.

Every other incident and its email are rows in the database. This one is kept in the memory of one
process, which retries the email until a mail server takes it. The processes choose that one through
Redis or, with the embedded broker, by locking the data folder. If Redis fails too, each sends one.
"""

import fcntl
import logging
import os
import time
from contextlib import ExitStack, suppress
from datetime import datetime

import redis
from django.conf import settings
from django.core.mail import EmailMessage
from django.utils import timezone

from merchants import redis_url
from webhooks.operations import alerts, incidents, redis_client

_KEY = "webhooks:storage-incident"

logger = logging.getLogger(__name__)


class StorageAlarm:
    def __init__(self) -> None:
        self._since: datetime | None = None
        self._unsent: EmailMessage | None = None
        # While this process is the one that reports the incident: when it last saw the fault.
        self._reporting_at: float | None = None
        self._folder_lock = ExitStack()

    def follow(self, fault: str | None) -> None:
        """Call it at each look. A fault that only one look finds, as in a restart, is let pass."""
        if fault:
            level = logging.DEBUG if self._since else logging.ERROR
            logger.log(level, "%s: %s", alerts.STORAGE.summary, fault)
            if self._since:
                self._report(fault, self._since)
            self._since = self._since or timezone.now()
        else:
            self._since = None
            self._end_if_over()
        self._send()

    def _report(self, fault: str, since: datetime) -> None:
        if self._reporting_at is None:
            if not (self._claim_in_redis() if settings.REDIS_URL else self._lock_data_folder()):
                return
            self._unsent = incidents.email(alerts.STORAGE, since, [fault])
        elif settings.REDIS_URL:
            with suppress(redis.RedisError), redis_client.connect() as client:
                client.set(redis_url.key(_KEY), "", ex=incidents.OVER_AFTER)
        self._reporting_at = time.monotonic()

    def _end_if_over(self) -> None:
        calm = incidents.OVER_AFTER.total_seconds()
        if self._reporting_at is not None and time.monotonic() > self._reporting_at + calm:
            self._reporting_at = None
            self._folder_lock.close()

    def _send(self) -> None:
        if self._unsent is None:
            return
        try:
            self._unsent.send()
        except (OSError, ValueError) as error:
            logger.warning("The email about the database was not sent (%s)", type(error).__name__)
        else:
            self._unsent = None

    def _claim_in_redis(self) -> bool:
        try:
            with redis_client.connect() as client:
                return bool(client.set(redis_url.key(_KEY), "", ex=incidents.OVER_AFTER, nx=True))
        except redis.RedisError:
            return True

    def _lock_data_folder(self) -> bool:
        """The folder itself is locked, because a full disk may have no room for a new file."""
        folder = os.open(settings.WEBHOOKS_DATA_DIR, os.O_RDONLY)
        self._folder_lock.callback(os.close, folder)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._folder_lock.close()
            return False
        return True
