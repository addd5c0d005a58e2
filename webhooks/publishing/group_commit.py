"""Committing submissions in groups, so that single events cost little more than a batch.

- Groups are cheapest when they are large. So all publishers share one queue of `sql.groups`.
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
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import NamedTuple

from django import db

from webhooks.contract.refusals import Overloaded
from webhooks.publishing import submissions
from webhooks.publishing.submissions import Submission
from webhooks.sql import database_errors
from webhooks.sql.groups import Groups
from webhooks.sql.halving import halve_on_failure

# The events that fill a group.
GROUP_EVENTS = 500
# The bytes that fill a group. A larger submission is committed by itself.
GROUP_BYTES = 1024 * 1024
# The events that may be waiting or in progress in one process.
MOST_EVENTS = 4000
# The same, in bytes.
MOST_BYTES = 64 * 1024 * 1024
# How often a submission that is blocked by a lock is tried again.
BLOCKED_RETRY_SECONDS = 0.1
# How long it is tried, before its publisher is told to try again.
BLOCKED_SECONDS = 5.0
# A connection that has been idle for this long is tested before it is used.
IDLE_SECONDS = 1.0

logger = logging.getLogger(__name__)


class _SetAside(NamedTuple):
    due: float
    serial: int
    group: list[Submission]
    give_up_at: float


class _Connection(threading.local):
    used_at = 0.0


class GroupCommit:
    def __init__(self) -> None:
        self._groups: Groups[Submission, None] = Groups(
            ThreadPoolExecutor(1, "group commit"),
            commit=lambda queue, group: self._commit(group),
            answer=self._finish_or_put_aside,
        )
        self._set_aside: list[_SetAside] = []
        self._serials = itertools.count()
        self._events = self._bytes = 0
        self._lock = threading.Lock()
        self._was_set_aside = threading.Condition(self._lock)
        self._connection = _Connection()
        threading.Thread(target=self._retry_for_ever, name="retries", daemon=True).start()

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
        if alone or submission.size > GROUP_BYTES:
            self._put_aside([submission], due=time.monotonic())
        else:
            share = max(len(submission.events) / GROUP_EVENTS, submission.size / GROUP_BYTES)
            self._groups.add("publishers", submission, share)

    def _finish_or_put_aside(self, group: list[Submission], error: Exception | None) -> None:
        if error is None or _would_fail_any(error):
            self._finish(group, error)
        else:
            self._put_aside(group, due=time.monotonic())

    def _put_aside(self, group: list[Submission], due: float, give_up_at: float = 0) -> None:
        entry = _SetAside(due, next(self._serials), group, give_up_at or due + BLOCKED_SECONDS)
        with self._lock:
            heapq.heappush(self._set_aside, entry)
            self._was_set_aside.notify()

    def _retry_for_ever(self) -> None:
        while True:
            self._retry(*self._next_due())

    def _next_due(self) -> tuple[list[Submission], float]:
        with self._lock:
            while not self._set_aside or self._set_aside[0].due > time.monotonic():
                wait = self._set_aside[0].due - time.monotonic() if self._set_aside else None
                self._was_set_aside.wait(wait)
            _, _, group, give_up_at = heapq.heappop(self._set_aside)
        return group, give_up_at

    def _retry(self, group: list[Submission], give_up_at: float) -> None:
        # Halving works from left to right, so those that it has dealt with are always the first.
        dealt_with: list[Submission] = []

        def commit(part: Sequence[Submission]) -> list[None]:
            self._commit(part, alone=len(part) == 1)
            dealt_with.extend(part)
            self._finish(part, None)
            return []

        def at_fault(submission: Submission, error: Exception) -> list[None]:
            dealt_with.append(submission)
            now = time.monotonic()
            if database_errors.is_blocked(error) and now < give_up_at:
                self._put_aside([submission], now + BLOCKED_RETRY_SECONDS, give_up_at)
            else:
                self._finish([submission], error)
            return []

        try:
            halve_on_failure(group, commit, at_fault, raises=_would_fail_any)
        except Exception as error:
            self._finish(group[len(dealt_with) :], error)

    def _commit(self, group: Sequence[Submission], *, alone: bool = False) -> None:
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
            raise
        finally:
            self._connection.used_at = time.monotonic()

    def _finish(self, group: Sequence[Submission], error: Exception | None) -> None:
        with self._lock:
            self._events -= sum(len(each.events) for each in group)
            self._bytes -= sum(each.size for each in group)
        for each in group:
            each.error, each.checked = each.error or error, None
            try:
                each.on_done(each)
            except Exception:
                logger.exception("A publisher could not be told of its result")


def _would_fail_any(error: Exception) -> bool:
    """Whether the fault is the database's, so that a smaller group would do no better."""
    return database_errors.is_temporary(error) and not database_errors.is_blocked(error)


def of_this_process() -> GroupCommit:
    return _create(os.getpid())


@cache
def _create(process_id: int) -> GroupCommit:
    """One for each process, since threads do not survive a fork."""
    return GroupCommit()
