"""Telling Celery that there is work in the database.

A wake-up carries nothing and may be lost, since timers find the same work a little later. So
they are sent from a thread of their own, where a slow or absent broker delays no caller.
"""

import logging
import os
import threading
import time
from functools import cache, partial

from celery import current_app
from django.conf import settings
from django.db import transaction
from kombu import Connection

DISPATCH = "webhooks.dispatch"
RECONCILE = "webhooks.reconcile"

# A dispatcher that has work keeps polling for longer than this, so the gap adds no latency.
GAP_SECONDS = 0.5

logger = logging.getLogger(__name__)


def after_commit(task: str) -> None:
    transaction.on_commit(partial(send, task), robust=True)


def send(task: str, at: float | None = None) -> None:
    """Start `task` now or, as a countdown, at a Unix time. Returns at once."""
    _outbox(os.getpid()).add(task, at)


class _Outbox:
    def __init__(self) -> None:
        self._waiting: set[tuple[str, float | None]] = set()
        self._filled = threading.Event()
        self._broker: Connection | None = None
        self._failing = False
        threading.Thread(target=self._run, name="wake-ups", daemon=True).start()

    def add(self, task: str, at: float | None) -> None:
        self._waiting.add((task, at))
        self._filled.set()

    def _run(self) -> None:
        while self._filled.wait():
            self._filled.clear()
            while self._waiting:
                try:
                    self._send(*self._waiting.pop())
                    self._failing = False
                except Exception as error:
                    if not self._failing:
                        logger.warning("The broker takes no wake-ups (%s)", type(error).__name__)
                    self._failing, self._broker = True, None
                    self._waiting.clear()
            time.sleep(GAP_SECONDS)

    def _send(self, task: str, at: float | None) -> None:
        if self._broker is None:
            options = {**settings.CELERY_BROKER_TRANSPORT_OPTIONS, "max_retries": 0}
            self._broker = current_app.connection_for_write(transport_options=options)
        if task == DISPATCH and at is None and self._unread(self._broker):
            return
        countdown = None if at is None else max(at - time.time(), 0)
        current_app.send_task(task, countdown=countdown, connection=self._broker, retry=False)

    @staticmethod
    def _unread(broker: Connection) -> bool:
        """Whether a wake-up is already waiting. Skipping ours then keeps the queue from growing."""
        channel = broker.default_channel
        return bool(channel.queue_declare(DISPATCH).message_count)  # type: ignore[attr-defined]


@cache
def _outbox(process_id: int) -> _Outbox:
    """One for each process, since a thread does not survive a fork."""
    return _Outbox()
