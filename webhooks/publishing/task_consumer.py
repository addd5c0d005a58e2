"""The worker's thread that takes publish messages in bulk and hands them to the group commit.

It takes whatever is waiting, waits for that to be committed, and takes again. So it takes more at
a time as the load grows. A message is acknowledged only once its events, and any rejected
publishes, are committed.
"""

import logging
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import closing
from typing import Any

from celery import current_app
from django.conf import settings

from merchants import redis_url
from webhooks.publishing import group_commit
from webhooks.publishing.task_backlog import Backlog
from webhooks.publishing.task_queue import PublishQueue
from webhooks.publishing.task_queue.embedded import EmbeddedQueue
from webhooks.publishing.task_queue.on_redis import TIMEOUT_SECONDS, RedisQueue

# The longest that we wait for one thing before we look at the others: for a new message, for a
# commit, or for our turn to read.
WAIT_SECONDS = 0.25
# A commit costs much the same for few events as for many. So the next take comes no sooner than
# this for each message of the last one, which makes groups grow from 1,000 messages a second on.
SECONDS_PER_MESSAGE = 0.001
# That wait ends after this long, however many there were.
LONGEST_GAP_SECONDS = 0.02
# How soon we look again when the group commit has no room.
FULL_SECONDS = 0.02
# How long the thread rests when the broker or the database is away.
REST_SECONDS = 1

logger = logging.getLogger(__name__)


class TaskConsumer:
    def __init__(self, database_fault: Callable[[], object]) -> None:
        """`database_fault` returns something true while the database cannot store any event."""
        self._database_fault = database_fault
        self._commits = group_commit.of_this_process()
        self._name = str(uuid.uuid4())
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="publishes", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self, **signal: Any) -> None:
        self._stopping.set()

    def join(self) -> None:
        self._thread.join()

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                with closing(self._connect()) as queue:
                    self._read(queue)
            except Exception as error:
                # The next reader, which may be this one, starts from what was not acknowledged.
                logger.warning("Publish tasks must wait, and will be tried again: %s", error)
                self._stopping.wait(REST_SECONDS)

    def _read(self, queue: PublishQueue) -> None:
        backlog = Backlog(queue, self._database_fault)
        while not self._stopping.is_set():
            if not self._commits.has_room:
                # The database is slow or stuck. If that outlasts our lease, another worker reads.
                self._stopping.wait(FULL_SECONDS)
                backlog.settle()
                continue
            taken_at, taken = time.monotonic(), queue.take()
            if taken is None or taken.started_over:
                backlog = Backlog(queue, self._database_fault)
            if taken is None:
                self._stopping.wait(WAIT_SECONDS)
                continue
            backlog.add(taken.messages)
            if submitted := backlog.submit():
                backlog.wait_for(submitted, WAIT_SECONDS)
            elif not taken.messages:
                queue.wait(WAIT_SECONDS)
            backlog.settle()
            gap = min(len(taken.messages) * SECONDS_PER_MESSAGE, LONGEST_GAP_SECONDS)
            self._stopping.wait(taken_at + gap - time.monotonic())
        backlog.wait_for(backlog.in_progress, group_commit.BLOCKED_SECONDS)
        backlog.settle()

    def _connect(self) -> PublishQueue:
        if settings.REDIS_URL:
            return RedisQueue(redis_url.connect(settings.REDIS_URL, TIMEOUT_SECONDS), self._name)
        # Opening a channel makes the broker's table.
        with current_app.connection_for_read() as broker:
            broker.channel()
        return EmbeddedQueue(settings.CELERY_BROKER_TRANSPORT_OPTIONS["path"])
