"""The worker's threads that turn messages on the publish queue into events."""

import logging
import threading
from typing import Any

import kombu.exceptions
from celery import current_app
from django import db
from django.conf import settings
from django.utils import timezone
from redis import Redis

from webhooks.publishing import task_intake, task_messages
from webhooks.publishing.task_queue import PublishQueue, Taken
from webhooks.publishing.task_queue.embedded import EmbeddedQueue
from webhooks.publishing.task_queue.on_redis import RedisQueue
from webhooks.sql import database_errors

THREADS = 8
# How late a countdown, a retry or a task with a priority may be noticed.
WAIT_SECONDS = 0.25
# A thread rests for less time than its message waits, so that other messages get a turn.
REST_SECONDS, RETRY_SECONDS = 1, 2

logger = logging.getLogger(__name__)


class PublishConsumer:
    def __init__(self, celery_queues: list[str]) -> None:
        self._celery_queues = celery_queues
        self._stopping = threading.Event()
        # One thread at a time asks the broker, so that a new message does not wake them all.
        self._turn = threading.Lock()
        self._queue: PublishQueue | None = None
        self._in_progress: set[str] = set()
        self._threads = [
            threading.Thread(target=self._run, name="publishes", daemon=True)
            for _ in range(THREADS)
        ]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def stop(self, **signal: Any) -> None:
        self._stopping.set()

    def join(self) -> None:
        for thread in self._threads:
            thread.join()

    def _run(self) -> None:
        while work := self._next():
            queue, taken = work
            try:
                self._handle(queue, taken)
            except Exception as error:
                logger.warning("Cannot settle a publish, so its lease will return it: %s", error)
            finally:
                self._in_progress.discard(taken.id)

    def _next(self) -> tuple[PublishQueue, Taken] | None:
        with self._turn:
            while not self._stopping.is_set():
                try:
                    queue = self._queue = self._queue or self._connect()
                    taken = queue.take()
                    # One that has outlasted its lease, waiting on a lock, needs no second thread.
                    if taken and taken.id not in self._in_progress:
                        self._in_progress.add(taken.id)
                        return queue, taken
                    queue.wait(WAIT_SECONDS)
                except Exception as error:
                    logger.warning("Cannot read the publish queue, and will try again: %s", error)
                    self._stopping.wait(REST_SECONDS)
        return None

    def _connect(self) -> PublishQueue:
        # Through kombu, so that REDIS_URL and its options mean the same here as they do to Celery.
        broker: Any = current_app.connection_for_read()
        self._broker = broker
        channel = self._broker.channel()
        if not settings.REDIS_URL:
            return EmbeddedQueue(self._broker.transport_options["path"])
        queue = RedisQueue(Redis(connection_pool=channel.pool))
        queue.reclaim_from_celery(self._celery_queues)
        return queue

    def _handle(self, queue: PublishQueue, taken: Taken) -> None:
        now = timezone.now()
        message = task_messages.read(taken.raw, taken.id, now)
        if message.eta and message.eta > now:
            queue.schedule(taken, message.eta)
            return
        try:
            db.close_old_connections()
            task_intake.accept(message)
        except Exception as error:
            unexpected = not database_errors.is_temporary(error)
            logger.warning(
                "Publishing failed, and will be tried again: %s", error, exc_info=unexpected
            )
            db.connection.close()
            queue.retry(taken, RETRY_SECONDS)
            self._stopping.wait(REST_SECONDS)
        else:
            _continue_workflow(message)
            queue.acknowledge(taken)


def _continue_workflow(message: task_messages.Message) -> None:
    """Enqueue what the sender linked or chained to this task, as a Celery worker would."""
    try:
        for callback in message.callbacks or ():
            current_app.signature(callback).apply_async((None,))
        if message.chain:
            *rest, following = message.chain
            current_app.signature(following).apply_async((None,), chain=rest)
    except kombu.exceptions.OperationalError:
        raise
    except Exception:
        logger.exception("What follows task %r cannot be enqueued", message.task_id[:255])
