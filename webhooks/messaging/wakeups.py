"""Telling other processes that there is work in the database.

A wake-up may be lost, since timers find the same work a little later. So they are sent from
threads of their own, where a slow or absent broker delays no caller.

A job's wake-up is a Celery message. Dispatchers need theirs sooner and all at once, so those go on
a Redis channel, and name the shards that have work. Without Redis they are Celery messages too.
"""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple
from uuid import UUID

from celery import current_app
from django.conf import settings
from django.db import transaction
from kombu import Connection, Queue
from redis import Redis

from merchants import redis_url
from webhooks.contract import shards

DISPATCH = "webhooks.dispatch"
BULK_JOBS = "webhooks.run_bulk_jobs"
RECONCILE = "webhooks.reconcile"
REFUND = "webhooks.refund_attempts"
CHECK_TLS = "webhooks.check_tls_deadlines"
CHANNEL = "webhooks:dispatch"

# A job is asked for at most this often, and a broker that is away is tried this often.
GAP_SECONDS = 0.5
# A Redis that says nothing for this long is asked whether it is there, and then has as long again.
SILENCE_SECONDS = 5

logger = logging.getLogger(__name__)


class _Task(NamedTuple):
    name: str
    at: float | None = None
    # A `Queue`, since it has options that Celery would not know from its name.
    queue: Any = None


def after_commit(task: str) -> None:
    transaction.on_commit(partial(send, task), robust=True)


def send(task: str, at: float | None = None, queue: Queue | None = None) -> None:
    """Start `task` now or, as a countdown, at a Unix time. Returns at once."""
    _tasks(os.getpid()).add([_Task(task, at, queue)])


def dispatchers_after_commit(endpoint_ids: Iterable[UUID | str]) -> None:
    """Wake the dispatchers of these endpoints."""
    if theirs := set(map(shards.of, endpoint_ids)):
        transaction.on_commit(partial(_shards(os.getpid()).add, theirs), robust=True)


def listen() -> Iterator[bytes]:
    """Yield the shards of each wake-up on the channel, for ever."""
    while True:
        try:
            with _redis() as client, client.pubsub() as channel:
                channel.subscribe(redis_url.key(CHANNEL))
                while message := _next_message(channel):
                    if message["type"] == "message":
                        yield message["data"]
        except Exception as error:
            logger.debug("Wake-ups cannot be heard (%s)", type(error).__name__)
        time.sleep(GAP_SECONDS)


def _next_message(channel: Any) -> Any:
    if message := channel.get_message(timeout=SILENCE_SECONDS):
        return message
    channel.ping()
    return channel.get_message(timeout=SILENCE_SECONDS)


class _Outbox:
    """A thread that passes on what has gathered, over a connection that it keeps."""

    def __init__(
        self, connect: Callable[[], Any], send: Callable[[Any, set[Any]], None], gap: float
    ) -> None:
        self._connect, self._send, self._gap = connect, send, gap
        self._waiting: set[Any] = set()
        self._filled = threading.Condition()
        self._failing = False
        threading.Thread(target=self._run, name="wake-ups", daemon=True).start()

    def add(self, items: Iterable[object]) -> None:
        with self._filled:
            self._waiting.update(items)
            self._filled.notify()

    def _run(self) -> None:
        while True:
            try:
                self._serve(self._take())
            except Exception as error:
                if not self._failing:
                    logger.warning("The broker takes no wake-ups (%s)", type(error).__name__)
                self._failing = True
                time.sleep(GAP_SECONDS)

    def _serve(self, items: set[Any]) -> None:
        with self._connect() as connection:
            while True:
                self._send(connection, items)
                self._failing = False
                time.sleep(self._gap)
                items = self._take()

    def _take(self) -> set[Any]:
        with self._filled:
            self._filled.wait_for(lambda: self._waiting)
            taken, self._waiting = self._waiting, set()
        return taken


# Each process has its own outboxes, since a thread does not survive a fork.
@cache
def _tasks(process_id: int) -> _Outbox:
    return _Outbox(_broker, _send_tasks, GAP_SECONDS)


@cache
def _shards(process_id: int) -> _Outbox:
    if settings.REDIS_URL:
        return _Outbox(_redis, _publish, gap=0)
    return _Outbox(_broker, _send_dispatch_task, gap=0)


def _broker() -> Connection:
    options = {**settings.CELERY_BROKER_TRANSPORT_OPTIONS, "max_retries": 0}
    return current_app.connection_for_write(transport_options=options)


def _redis() -> Redis:
    return redis_url.connect(settings.REDIS_URL, SILENCE_SECONDS)


def _send_tasks(broker: Connection, tasks: set[_Task]) -> None:
    for name, at, queue in tasks:
        countdown = None if at is None else max(at - time.time(), 0)
        current_app.send_task(
            name, countdown=countdown, queue=queue, connection=broker, retry=False
        )


def _publish(client: Redis, with_work: set[int]) -> None:
    client.publish(redis_url.key(CHANNEL), bytes(with_work))


def _send_dispatch_task(broker: Connection, with_work: set[int]) -> None:
    # One that is still unread does for this one too, which keeps the queue from growing.
    if not broker.default_channel.queue_declare(DISPATCH).message_count:  # type: ignore[attr-defined]
        _send_tasks(broker, {_Task(DISPATCH)})
