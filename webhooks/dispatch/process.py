"""Running the dispatch loop in a Celery worker: its task, wake-ups, countdown and shutdown."""

import logging
import os
import threading
import time
import uuid
from functools import cache, partial
from typing import Any

from celery import signals
from django import db
from django.conf import settings
from kombu import Queue

from webhooks.dispatch.loop import TICK_SECONDS, Loop
from webhooks.messaging import wakeups
from webhooks.reporting import heartbeats

# Under the broker's visibility timeout, after which a countdown would be delivered twice.
LONGEST_COUNTDOWN_SECONDS = 20
# An attempt takes 5 s at most. Celery's own shutdown hangs while Redis is frozen.
SHUTDOWN_SECONDS = 9

logger = logging.getLogger(__name__)


class Dispatcher:
    def __init__(self) -> None:
        self._loop = Loop(each_tick=partial(heartbeats.pulse, heartbeats.DISPATCHER))
        # Its countdowns come back on this, since no other dispatcher could send its retries.
        name = f"{wakeups.DISPATCH}.{uuid.uuid4().hex}"
        self.queue = Queue(name, expires=10 * LONGEST_COUNTDOWN_SECONDS)
        self._running = threading.Lock()
        self._wanted = threading.Event()
        self._armed_for = 0.0

    def dispatch(self) -> None:
        """Run the loop until it has nothing to do, unless another thread is running it."""
        if not self._running.acquire(blocking=False):
            self._wake()
            return
        try:
            db.close_old_connections()
            if due_at := self._loop.run(linger=TICK_SECONDS):
                self._arm(due_at.timestamp())
        finally:
            self._running.release()

    def start(self) -> None:
        """Make this worker a dispatcher, which sends with no broker and ends in good order."""
        signals.worker_shutting_down.connect(self._begin_shutdown)
        threading.Thread(target=self._keep_time, name="dispatch timer", daemon=True).start()
        if settings.REDIS_URL:
            threading.Thread(target=self._listen, name="wake-ups", daemon=True).start()

    def finish(self) -> None:
        """Wait for a run that the timer's thread started. Celery waits only for its own threads."""
        self._loop.stop()
        if self._running.acquire(timeout=SHUTDOWN_SECONDS):
            self._loop.run()

    def _wake(self) -> None:
        self._loop.wake()
        # The run may be just about to end, so the timer's thread starts another.
        self._wanted.set()

    def _listen(self) -> None:
        lease = self._loop.lease
        for with_work in wakeups.listen():
            if not lease.shards.isdisjoint(with_work) or not lease.covers(lease.token):
                self._wake()

    def _keep_time(self) -> None:
        while True:
            with self._running:  # This waits for a run that a task has started.
                self._wanted.clear()
            try:
                self.dispatch()
            except Exception:
                logger.exception("Dispatch failed")
            self._wanted.wait(settings.WEBHOOKS_POLL_SECONDS)

    def _arm(self, due: float) -> None:
        """Start one countdown for the earliest due time. A distant time takes several in a row."""
        now = time.time()
        at = min(due, now + LONGEST_COUNTDOWN_SECONDS)
        if not now < self._armed_for <= at:
            self._armed_for = at
            wakeups.send(wakeups.DISPATCH, at, self.queue)

    def _begin_shutdown(self, **signal: Any) -> None:
        self._loop.stop()
        self._wanted.set()
        deadline = threading.Timer(SHUTDOWN_SECONDS, os._exit, [0])
        deadline.daemon = True
        deadline.start()


@cache
def dispatcher() -> Dispatcher:
    return Dispatcher()
