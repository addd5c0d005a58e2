"""Logging an outage of a server that we use, or an overload, as two lines: its start and end.

Every thread and request meets an outage and logs it, and so do Django and Celery. This filter lets
only the first line through, and tries the server each second until it can say that it is back.
At the DEBUG level it keeps every line.
"""

import logging
import sqlite3
import sys
import threading
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from http import HTTPStatus

import redis
from billiard.exceptions import RestartFreqExceeded
from django import db
from django.apps import apps

from webhooks.operations import redis_client, storage
from webhooks.sql import database_errors

PROBE_SECONDS = 1
# Other threads report the fault a little later, when their own time-outs and retries end.
SETTLE_SECONDS = 3

logger = logging.getLogger(__name__)


class _Server:
    def __init__(self, name: str, is_back: Callable[[], bool]) -> None:
        self._name, self._is_back = name, is_back
        self._lock = threading.Lock()
        self.away, self._left_out, self._last_fault = False, 0, 0.0
        self.away_since = datetime.now(UTC)

    def note(self, cause: object) -> None:
        with self._lock:
            first, self.away = not self.away, True
            self._left_out, self._last_fault = 0 if first else self._left_out + 1, time.monotonic()
        if first:
            self.away_since = datetime.now(UTC)
            logger.error("%s is unavailable: %s", self._name, cause)
            threading.Thread(target=self._wait_for_end, name="outage", daemon=True).start()

    def _wait_for_end(self) -> None:
        started = back_at = time.monotonic()
        while time.monotonic() < max(back_at, self._last_fault) + SETTLE_SECONDS:
            time.sleep(PROBE_SECONDS)
            if not self._is_back():
                back_at = time.monotonic()
        with self._lock:
            self.away, left_out = False, self._left_out
        message = "%s is back after %.0f s. %d further lines about it were left out"
        logger.warning(message, self._name, back_at - started, left_out)


def _database_is_back() -> bool:
    try:
        return storage.fault() is None
    finally:
        db.connection.close()


def _mail_is_back() -> bool:
    """Any process may be the one that sends the next email."""
    # Logging is set up, and this module imported, before the models can be.
    notices = apps.get_model("webhooks", "Notice").objects
    try:
        return bool(notices.filter(sent_at__gt=_mail.away_since).exclude(sent_to=[]).exists())
    except db.Error:
        return False
    finally:
        db.connection.close()


# The Kafka consumer keeps this set while it is in its group.
kafka_is_up = threading.Event()

_database = _Server("The database", _database_is_back)
_redis = _Server("Redis", redis_client.takes_writes)
_kafka = _Server("Kafka", kafka_is_up.is_set)
_mail = _Server("The mail server", _mail_is_back)
_service = _Server("The service", lambda: True)
_on = threading.Event()


def turn_on() -> None:
    """Only a process that keeps running can see an outage end. A command logs every line."""
    _on.set()


class Filter(logging.Filter):
    def filter(self, record: logging.LogRecord) -> bool:
        if not _on.is_set() or record.name == __name__ or record.levelno < logging.WARNING:
            return True
        errors = list(_errors_of(record))
        refused = getattr(record, "status_code", None) == HTTPStatus.SERVICE_UNAVAILABLE
        if error := next(filter(_is_of_the_database, errors), None):
            _database.note(error)
        elif error := next((each for each in errors if isinstance(each, redis.RedisError)), None):
            _redis.note(error)
        elif _redis.away and any(isinstance(each, RestartFreqExceeded) for each in errors):
            # Celery connects anew after each refusal, and complains when that happens often.
            _redis.note(errors[0])
        elif record.name == "librdkafka" and (_kafka.away or _is_failed_connection(record)):
            _kafka.note(record.getMessage())
        elif getattr(record, "mail_server_away", False):
            _mail.note(record.getMessage())
        elif refused:
            (_database if _database.away else _service).note("it answers requests with 503")
        else:
            return True
        return logger.isEnabledFor(logging.DEBUG)


def _is_of_the_database(error: BaseException) -> bool:
    """The embedded broker is an SQLite file beside the database, and is opened without Django."""
    return database_errors.is_outage(error) or isinstance(error, sqlite3.OperationalError)


def _is_failed_connection(record: logging.LogRecord) -> bool:
    return record.getMessage().startswith("FAIL ")


def _errors_of(record: logging.LogRecord) -> Iterator[BaseException]:
    """Those that it names, or that are being handled as it is logged, with their causes."""
    named = record.args if isinstance(record.args, tuple) else ()
    for outermost in (*named, record.exc_info and record.exc_info[1], sys.exception()):
        error = outermost
        while isinstance(error, BaseException):
            yield error
            error = error.__cause__ or error.__context__
