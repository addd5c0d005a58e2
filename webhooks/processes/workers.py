"""The two Celery workers.

Both run tasks in threads. A prefork task never hears of a shutdown, and a solo worker stops
consuming after a Redis outage.
"""

import ctypes
import logging
import os
import signal
import socket
import sys
from typing import Any

from celery import current_app, signals
from celery.apps.worker import Worker
from celery.exceptions import WorkerShutdown
from django import db
from django.conf import settings

from webhooks.dispatch import process
from webhooks.dispatch.sending import CONNECTIONS
from webhooks.messaging import wakeups
from webhooks.operations import storage
from webhooks.processes import (
    STOP_SECONDS,
    exit_after,
    raise_open_file_limit,
    tune_interpreter,
    upgrading,
)
from webhooks.publishing.task_consumer import TaskConsumer
from webhooks.publishing.task_queue import unread_lists

JOBS_QUEUE = "webhooks.jobs"
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGQUIT, signal.SIGHUP)
_M_MMAP_THRESHOLD = -3

logger = logging.getLogger(__name__)


class _Worker(Worker):
    def install_platform_tweaks(self, worker: object) -> None:
        """Celery's own handlers write past the log, and some of them abandon running tasks."""
        for number in _STOP_SIGNALS:
            signal.signal(number, self._shut_down)

    def _shut_down(self, number: int, frame: object) -> None:
        # Ctrl-C is often followed by a supervisor's SIGTERM, which must not cut the shutdown short.
        for each in _STOP_SIGNALS:
            signal.signal(each, signal.SIG_IGN)
        name = signal.Signals(number).name
        logger.info("Stopping on %s", name)
        signals.worker_shutting_down.send(sender=self, sig=name, how="Warm", exitcode=0)
        raise WorkerShutdown(0)


def run_dispatcher() -> None:
    dispatcher = process.dispatcher()
    current_app.amqp.queues.add(dispatcher.queue)
    # No limit on prefetching: waiting countdowns would use it up and keep wake-ups out.
    queues = [wakeups.DISPATCH, dispatcher.queue.name]
    worker = _worker("dispatcher", queues, concurrency=2, prefetch_multiplier=0)
    raise_open_file_limit(2 * CONNECTIONS)
    _map_large_buffers()
    upgrading.finish_in_background()
    dispatcher.start()
    try:
        _run(worker)
    finally:
        dispatcher.finish()


def run_worker() -> None:
    signals.worker_shutting_down.connect(_exit_by_deadline)
    worker = _worker("worker", [JOBS_QUEUE], concurrency=8)
    publishes = TaskConsumer(storage.fault)
    signals.worker_shutting_down.connect(publishes.stop)
    publishes.start()
    if settings.REDIS_URL:
        unread_lists.watch(JOBS_QUEUE)
    try:
        _run(worker)
    finally:
        _exit_by_deadline()
        publishes.stop()
        publishes.join()


def _map_large_buffers() -> None:
    """Give each TLS connection's buffers pages of their own, which cost nothing until used.

    libcurl has OpenSSL allocate 80 KB for each connection, and an answer fills a few hundred bytes
    of that. From the heap, the buffers would get pages that a handshake has already touched.
    """
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):  # Only glibc has it.
        mallopt(_M_MMAP_THRESHOLD, 16 * 1024)


def _worker(name: str, queues: list[str], **options: int) -> Any:
    signals.setup_logging.connect(_keep_logging_settings)
    # Celery would run Django's checks, which import every view, and then ignore their result.
    os.environ["CELERY_SKIP_CHECKS"] = "true"
    # Celery would also connect to the database anew for each task, which costs more than a publish.
    current_app.conf["CELERY_DB_REUSE_MAX"] = sys.maxsize
    signals.task_prerun.connect(_replace_stale_connection)
    return _Worker(
        app=current_app,
        hostname=f"{name}@{socket.gethostname()}",
        queues=queues,
        pool_cls="threads",
        without_mingle=True,
        without_gossip=True,
        without_heartbeat=True,
        quiet=True,
        **options,
    )


def _run(worker: Any) -> None:
    tune_interpreter()
    worker.start()
    sys.exit(worker.exitcode)


def _keep_logging_settings(**details: Any) -> None:
    """Celery leaves logging alone once this signal has a receiver."""


def _replace_stale_connection(**details: Any) -> None:
    """As Django does before a request: a connection is tested before its first use."""
    db.close_old_connections()


def _exit_by_deadline(**details: Any) -> None:
    """Celery's shutdown waits for ever on a frozen Redis. An unfinished publish is redelivered."""
    exit_after(STOP_SECONDS)
