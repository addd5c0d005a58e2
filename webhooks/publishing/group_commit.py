"""Gathering submissions into groups, so that single events cost little more than a batch.

- A commit costs a millisecond or more, however few events it has. So a group waits for as many
  submissions as the process had when the last commit ended, but only until `GATHER_SECONDS` after
  that. An idle process commits at once. So do callers that each wait for their answer, as soon as
  all are back. Under a steady stream, groups grow until the time limit closes them.
- One submission must never hold up another. So a group waits only briefly for a lock, and if it
  fails, a second thread halves it until the submission at fault stands alone. One that waits for
  another transaction's idempotency key is tried again there from time to time.
- Memory must be bounded. So once too much is waiting, `submit` refuses more.
"""

import heapq
import itertools
import logging
import os
import threading
import time
from collections import deque
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from django import db

from webhooks.contract.refusals import Overloaded
from webhooks.publishing import submissions
from webhooks.publishing.submissions import Submission
from webhooks.sql import database_errors

# A group is closed at either of these. A submission over the second is committed by itself.
GROUP_EVENTS, GROUP_BYTES = 500, 1024 * 1024
# The longest that a group stays open after the previous commit has ended.
GATHER_SECONDS = 0.005
# What may be waiting or in progress in one process.
MOST_EVENTS, MOST_BYTES = 4000, 64 * 1024 * 1024
# How often, and for how long, a submission that is blocked by a lock is tried again.
BLOCKED_RETRY_SECONDS, BLOCKED_SECONDS = 0.1, 5.0
# A connection that has been idle for this long is tested before it is used.
IDLE_SECONDS = 1.0

logger = logging.getLogger(__name__)


class _SetAside(NamedTuple):
    due: float
    serial: int
    group: list[Submission]
    give_up_at: float


class GroupCommit:
    def __init__(self) -> None:
        self._waiting: deque[Submission] = deque()
        self._set_aside: list[_SetAside] = []
        self._serials = itertools.count()
        self._events = self._bytes = 0
        # The open group: its events and bytes, how many submissions it waits for, and until when.
        self._open_events = self._open_bytes = 0
        self._expected, self._closes_at = 1, 0.0
        self._lock = threading.Lock()
        self._arrived = threading.Condition(self._lock)
        self._was_set_aside = threading.Condition(self._lock)
        self._connection = threading.local()
        for name, step in (("group commit", self._commit_next), ("retries", self._retry_next)):
            threading.Thread(target=self._run, args=[step], name=name, daemon=True).start()

    @property
    def has_room(self) -> bool:
        """False from half of the limits, so that a reader of a queue can stop before them."""
        return self._events < MOST_EVENTS / 2 and self._bytes < MOST_BYTES / 2

    def submit(self, submission: Submission, *, alone: bool = False) -> None:
        """Returns at once. Raises `Overloaded`, or else calls the submission's `on_done` later.

        Submit what has failed before `alone`, so that it cannot make a group fail.
        """
        with self._lock:
            if self._events >= MOST_EVENTS or self._bytes >= MOST_BYTES:
                raise Overloaded("We are taking in all that we can. Try again with the same key.")
            self._events += len(submission.events)
            self._bytes += submission.size
            if submission.size <= GROUP_BYTES and not alone:
                self._waiting.append(submission)
                self._open_events += len(submission.events)
                self._open_bytes += submission.size
                if len(self._waiting) == 1 or self._is_complete():
                    self._arrived.notify()
                return
        self._put_aside([submission], due=time.monotonic())

    def _run(self, step: Callable[[], None]) -> None:
        self._connection.used_at = 0
        while True:
            step()

    def _commit_next(self) -> None:
        group = self._gather()
        error = self._commit(group)
        # Before any caller is answered, or one that comes straight back would be counted twice.
        with self._lock:
            self._expected = len(group) + len(self._waiting)
            self._closes_at = time.monotonic() + GATHER_SECONDS
        if error and (database_errors.is_blocked(error) or not database_errors.is_temporary(error)):
            self._split(group, time.monotonic() + BLOCKED_SECONDS)
        else:
            self._finish(group, error)

    def _gather(self) -> list[Submission]:
        group: list[Submission] = []
        events = size = 0
        with self._lock:
            self._arrived.wait_for(lambda: self._waiting)
            self._arrived.wait_for(self._is_complete, max(self._closes_at - time.monotonic(), 0))
            while self._waiting and not _is_full(events, size):
                group.append(submission := self._waiting.popleft())
                events, size = events + len(submission.events), size + submission.size
            self._open_events -= events
            self._open_bytes -= size
        return group

    def _is_complete(self) -> bool:
        return len(self._waiting) >= self._expected or _is_full(self._open_events, self._open_bytes)

    def _retry_next(self) -> None:
        with self._lock:
            while not self._set_aside or self._set_aside[0].due > time.monotonic():
                wait = self._set_aside[0].due - time.monotonic() if self._set_aside else None
                self._was_set_aside.wait(wait)
            _, _, group, give_up_at = heapq.heappop(self._set_aside)
        error, now = self._commit(group, alone=len(group) == 1), time.monotonic()
        blocked = error is not None and database_errors.is_blocked(error) and now < give_up_at
        if error and len(group) > 1 and (blocked or not database_errors.is_temporary(error)):
            self._split(group, give_up_at)
        elif blocked:
            self._put_aside(group, now + BLOCKED_RETRY_SECONDS, give_up_at)
        else:
            self._finish(group, error)

    def _split(self, group: list[Submission], give_up_at: float) -> None:
        middle = len(group) // 2
        for half in filter(None, (group[:middle], group[middle:])):
            self._put_aside(half, 0, give_up_at)

    def _put_aside(self, group: list[Submission], due: float, give_up_at: float = 0) -> None:
        entry = _SetAside(due, next(self._serials), group, give_up_at or due + BLOCKED_SECONDS)
        with self._lock:
            heapq.heappush(self._set_aside, entry)
            self._was_set_aside.notify()

    def _commit(self, group: list[Submission], *, alone: bool = False) -> Exception | None:
        try:
            if time.monotonic() - self._connection.used_at > IDLE_SECONDS:
                db.close_old_connections()
            if alone:
                submissions.commit_alone(group[0])
            else:
                submissions.commit(group)
        except Exception as error:
            if not database_errors.is_blocked(error):
                # A new connection may reach a server that has been restarted or replaced.
                db.connection.close()
            return error
        finally:
            self._connection.used_at = time.monotonic()
        return None

    def _finish(self, group: list[Submission], error: Exception | None) -> None:
        with self._lock:
            self._events -= sum(len(each.events) for each in group)
            self._bytes -= sum(each.size for each in group)
        for each in group:
            each.error, each.checked = each.error or error, None
            try:
                each.on_done(each)
            except Exception:
                logger.exception("A publisher could not be told of its result")


def _is_full(events: int, size: int) -> bool:
    return events >= GROUP_EVENTS or size >= GROUP_BYTES


def of_this_process() -> GroupCommit:
    return _create(os.getpid())


@cache
def _create(process_id: int) -> GroupCommit:
    """One for each process, since threads do not survive a fork."""
    return GroupCommit()
