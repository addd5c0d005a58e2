"""The worker's thread that takes publish messages in bulk and hands them to the group commit.

A message is acknowledged only once its events, and any rejected publishes, are committed.
"""

import logging
import threading
import time
from collections import deque
from functools import partial
from typing import Any

import kombu.exceptions
from celery import current_app
from django import db
from django.conf import settings
from django.utils import timezone

from merchants import redis_url
from webhooks.contract.refusals import Overloaded
from webhooks.publishing import group_commit, task_intake, task_messages
from webhooks.publishing.submissions import Submission
from webhooks.publishing.task_queue import MOST_MESSAGES, PublishQueue, Taken
from webhooks.publishing.task_queue.embedded import EmbeddedQueue
from webhooks.publishing.task_queue.on_redis import RedisQueue
from webhooks.sql import database_errors

# How late a countdown, a retry or a task with a priority may be noticed.
WAIT_SECONDS = 0.25
TIMEOUT_SECONDS = 5
# After a fault, the thread rests for the first and the message waits for the second.
REST_SECONDS, RETRY_SECONDS = 1, 2

logger = logging.getLogger(__name__)


class TaskConsumer:
    def __init__(self, celery_queues: list[str]) -> None:
        self._celery_queues = celery_queues
        self._commits = group_commit.of_this_process()
        self._queue: PublishQueue | None = None
        self._in_progress: set[str] = set()
        self._decided: deque[tuple[str, task_messages.Message, Submission]] = deque()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="publishes", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self, **signal: Any) -> None:
        self._stopping.set()

    def join(self) -> None:
        self._thread.join()

    def _run(self) -> None:
        while not self._stopping.is_set() or self._in_progress:
            try:
                queue = self._queue = self._queue or self._connect()
                self._settle(queue)
                self._take(queue)
            except Exception as error:
                # Whatever was not acknowledged comes back when its lease ends.
                logger.warning("Cannot use the publish queue, and will try again: %s", error)
                # After a fail-over the old server still answers, so the next round connects anew.
                self._queue = None
                if self._stopping.wait(REST_SECONDS):
                    return

    def _take(self, queue: PublishQueue) -> None:
        if self._stopping.is_set() or not self._commits.has_room:
            time.sleep(group_commit.GATHER_SECONDS)
            return
        # A message that has outlasted its lease may still be waiting for its commit.
        taken = [each for each in queue.take() if each.id not in self._in_progress]
        self._submit(queue, taken)
        if not taken:
            queue.wait(WAIT_SECONDS)
        elif 1 < len(taken) < MOST_MESSAGES:
            # Under load, letting messages gather saves a call to the broker for each of them.
            time.sleep(group_commit.GATHER_SECONDS)

    def _submit(self, queue: PublishQueue, taken: list[Taken]) -> None:
        now = timezone.now()
        messages = {each.id: task_messages.read(each.raw, each.id, now) for each in taken}
        for id, message in messages.items():
            if message.eta and message.eta > now:
                queue.schedule(id, message.eta)
                continue
            submission = task_intake.submission_of(message)
            submission.on_done = partial(self._note_result, id, message)
            try:
                self._commits.submit(submission)
            except Overloaded:
                queue.retry([id], 0)
            else:
                self._in_progress.add(id)

    def _note_result(self, id: str, message: task_messages.Message, result: Submission) -> None:
        self._decided.append((id, message, result))

    def _settle(self, queue: PublishQueue) -> None:
        done: list[str] = []
        failed: dict[str, Exception] = {}
        while self._decided:
            id, message, submission = self._decided.popleft()
            self._in_progress.discard(id)
            try:
                if submission.error:
                    raise submission.error
                task_intake.keep_refused(message, submission.results)
                _continue_workflow(message)
                done.append(id)
            except Exception as error:
                failed[id] = error
        if done:
            queue.acknowledge(done)
        if failed:
            cause = next(iter(failed.values()))
            logger.warning(
                "%d publish tasks failed, and will be tried again: %s",
                len(failed),
                cause,
                exc_info=None if database_errors.is_temporary(cause) else cause,
            )
            db.connection.close()
            queue.retry(list(failed), RETRY_SECONDS)
            # With no SQLSTATE the database is away, and taking more would only fail too.
            if not database_errors.sqlstate(cause):
                self._stopping.wait(REST_SECONDS)

    def _connect(self) -> PublishQueue:
        if not settings.REDIS_URL:
            # Opening a channel makes the broker's table.
            with current_app.connection_for_read() as broker:
                broker.channel()
            return EmbeddedQueue(settings.CELERY_BROKER_TRANSPORT_OPTIONS["path"])
        queue = RedisQueue(redis_url.connect(settings.REDIS_URL, TIMEOUT_SECONDS))
        queue.reclaim_from_celery(self._celery_queues)
        return queue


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
