"""Running the dispatch loop in a Celery worker: its task, countdown, timer and shutdown."""

import atexit
import logging
import os
import threading
import time
from functools import cache, partial
from typing import Any

from celery import signals
from django import db
from django.conf import settings

from webhooks.dispatch.loop import Loop
from webhooks.messaging import wakeups
from webhooks.reporting import heartbeats

# Longer than the gap between wake-ups, so that steady traffic never waits for one.
LINGER_SECONDS = 1.0
# Under the broker's visibility timeout, after which a countdown would be delivered twice.
LONGEST_COUNTDOWN_SECONDS = 20
# An attempt takes 5 s at most. Celery's own shutdown hangs while Redis is frozen.
SHUTDOWN_SECONDS = 9

logger = logging.getLogger(__name__)


class _Dispatcher:
    def __init__(self) -> None:
        self.loop = Loop(each_round=partial(heartbeats.pulse, heartbeats.DISPATCHER))
        self.running = threading.Lock()
        self._wanted = False
        self._armed_for = 0.0

    def dispatch(self) -> None:
        # If the loop is running in another thread, this flag makes that thread run it once more, in
        # case it was just about to stop.
        self._wanted = True
        self.loop.hurry()
        while self._wanted and self.running.acquire(blocking=False):
            try:
                self._wanted = False
                db.close_old_connections()
                if due_at := self.loop.run(LINGER_SECONDS):
                    self._arm(due_at.timestamp())
            finally:
                self.running.release()

    def _arm(self, due: float) -> None:
        """Start one countdown for the earliest due time. A distant time takes several in a row."""
        now = time.time()
        at = min(max(due, now + 0.1), now + LONGEST_COUNTDOWN_SECONDS)
        if not now < self._armed_for <= at:
            self._armed_for = at
            wakeups.send(wakeups.DISPATCH, at)


_creating = threading.Lock()


def _dispatcher() -> _Dispatcher:
    with _creating:
        return _create()


@cache
def _create() -> _Dispatcher:
    return _Dispatcher()


def dispatch() -> None:
    _dispatcher().dispatch()


def prepare() -> None:
    """Make this worker a dispatcher, which sends with no broker and ends in good order."""
    signals.worker_shutting_down.connect(_begin_shutdown)
    atexit.register(_finish)
    threading.Thread(target=_poll, name="dispatch timer", daemon=True).start()


def _poll() -> None:
    while True:
        try:
            dispatch()
        except Exception:
            logger.exception("Dispatch failed")
        time.sleep(settings.WEBHOOKS_POLL_SECONDS)


def _begin_shutdown(**signal: Any) -> None:
    _dispatcher().loop.stop()
    deadline = threading.Timer(SHUTDOWN_SECONDS, os._exit, [0])
    deadline.daemon = True
    deadline.start()


def _finish() -> None:
    """Wait for a run that the timer's thread started. Celery waits only for its own threads."""
    _dispatcher().loop.stop()
    if _dispatcher().running.acquire(timeout=SHUTDOWN_SECONDS):
        _dispatcher().loop.give_up_shards()
