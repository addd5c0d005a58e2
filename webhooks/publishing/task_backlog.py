"""The publish tasks that the reader has taken, and the order in which their events are committed.

- Events are accepted in the queue's order. So each merchant has at most one submission in
  progress, and its later events wait for that one to succeed.
- One merchant's failure must hold up no other. So each has a line of its own, a batch's events
  join their merchants' lines, and what has failed is tried again outside any group.
- A line can wait for long. So it holds only references, and its messages are read again from the
  broker when their turn comes.
"""

import logging
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from django import db
from django.utils import timezone

from webhooks.contract import typed_input
from webhooks.contract.refusals import Invalid
from webhooks.publishing import group_commit, task_intake, task_messages, task_workflows
from webhooks.publishing.submissions import Submission
from webhooks.publishing.task_messages import Message, Workflow
from webhooks.publishing.task_queue import PublishQueue
from webhooks.sql import database_errors

# How long an event that has failed by itself waits for its next try.
RETRY_SECONDS = 1

logger = logging.getLogger(__name__)


@dataclass(slots=True, eq=False)
class _Task:
    # The message's id in the broker.
    id: str
    size: int
    # It is read again as of this time, so that it does not expire halfway through its events.
    taken_at: datetime
    workflow: Workflow | None
    events: int
    undecided: int
    rejected: bool = False


class _Event(NamedTuple):
    task: _Task
    position: int


@dataclass(slots=True)
class _Line:
    """One merchant's events, oldest first."""

    events: deque[_Event] = field(default_factory=deque)
    # It holds the first of `events`, which stay there until they are committed.
    submission: Submission | None = None
    # For each event in the submission, the message that it came in.
    messages: list[Message] = field(default_factory=list)
    # After a failure, the most events that a submission may have. It starts at one and doubles, so
    # that the events before the one at fault get through.
    limit: int | None = None
    retry_at: float = 0


class Backlog:
    def __init__(self, queue: PublishQueue, database_fault: Callable[[], object]) -> None:
        self._queue, self._database_fault = queue, database_fault
        self._commits = group_commit.of_this_process()
        self._lines: dict[str, _Line] = defaultdict(_Line)
        # The messages that have been decoded since the last `submit`, by their ids.
        self._decoded: dict[str, Message] = {}
        self._finished: list[_Task] = []
        self._in_progress: dict[Submission, str] = {}
        self._decided: list[Submission] = []
        self._was_decided = threading.Condition()

    @property
    def in_progress(self) -> list[Submission]:
        return list(self._in_progress)

    def add(self, messages: dict[str, bytes]) -> None:
        now = timezone.now()
        for id, raw in messages.items():
            message = task_messages.read(raw, id, now)
            if message.eta and message.eta > now:
                self._queue.schedule(id, message.eta)
                continue
            events = task_intake.events_of(message)
            task = _Task(id, len(raw), now, message.workflow, len(events), len(events))
            self._decoded[id] = message
            for position, event in enumerate(events):
                self._lines[_merchant_of(event)].events.append(_Event(task, position))
            if not events:
                self._finished.append(task)

    def submit(self) -> list[Submission]:
        """Start each line's next commit. Returns those that are expected to end promptly."""
        now, prompt = time.monotonic(), []
        for merchant, line in self._lines.items():
            if not self._commits.has_room:
                break
            if line.submission is None and line.retry_at <= now:
                submission = line.submission = self._next_submission(line)
                self._in_progress[submission] = merchant
                self._commits.submit(submission, alone=line.limit is not None)
                if line.limit is None:
                    prompt.append(submission)
        self._decoded.clear()
        return prompt

    def wait_for(self, submissions: list[Submission], seconds: float) -> None:
        awaited = set(submissions)
        with self._was_decided:
            self._was_decided.wait_for(lambda: awaited.issubset(self._decided), seconds)

    def settle(self) -> None:
        """Acknowledge the tasks whose events are all decided. Raises if the database is away."""
        with self._was_decided:
            decided, self._decided = self._decided, []
        failures = {}
        for submission in decided:
            merchant = self._in_progress.pop(submission)
            try:
                self._advance(merchant, submission)
            except Exception as error:
                failures[merchant] = error
                db.connection.close()
        self._acknowledge()
        outage = next(filter(database_errors.is_outage, failures.values()), None)
        # One statement can get such an error too, so the database is asked.
        if outage and self._database_fault():
            raise outage
        for merchant, failure in failures.items():
            self._hold_back(merchant, failure)

    def _next_submission(self, line: _Line) -> Submission:
        chosen: list[_Event] = []
        to_read: dict[str, _Task] = {}
        room = group_commit.GROUP_BYTES
        for event in islice(line.events, line.limit):
            task = event.task
            if task.id not in self._decoded and task.id not in to_read:
                if chosen and task.size > room:
                    break
                to_read[task.id], room = task, room - task.size
            chosen.append(event)
        if to_read:
            self._read_again(to_read)
        line.messages = [self._decoded[event.task.id] for event in chosen]
        return Submission(
            [task_intake.events_of(self._decoded[task.id])[position] for task, position in chosen],
            size=sum(event.task.size // event.task.events for event in chosen),
            traceparents=[message.traceparent or None for message in line.messages],
            on_done=self._note_decision,
        )

    def _read_again(self, tasks: dict[str, _Task]) -> None:
        found = self._queue.read_again(list(tasks))
        if len(found) < len(tasks):
            raise LookupError("A task that was waiting has left the broker.")
        for id, raw in found.items():
            self._decoded[id] = task_messages.read(raw, id, tasks[id].taken_at)

    def _note_decision(self, submission: Submission) -> None:
        with self._was_decided:
            self._decided.append(submission)
            self._was_decided.notify()

    def _advance(self, merchant: str, submission: Submission) -> None:
        line = self._lines[merchant]
        if submission.error:
            raise submission.error
        for message, result in zip(line.messages, submission.results, strict=True):
            task, position = line.events[0]
            if isinstance(result, Exception):
                task_intake.keep_refused(message, position, result)
                task.rejected = True
            line.events.popleft()
            task.undecided -= 1
            if not task.undecided:
                self._finished.append(task)
        line.submission, line.messages = None, []
        if line.limit:
            line.limit = 2 * line.limit if line.limit < group_commit.GROUP_EVENTS else None
        if not line.events:
            del self._lines[merchant]

    def _hold_back(self, merchant: str, error: Exception) -> None:
        line = self._lines[merchant]
        # Until an event has failed by itself, the fault may be another's in the same commit.
        if line.limit == 1:
            line.retry_at = time.monotonic() + RETRY_SECONDS
            logger.warning(
                "A publish task for %r will be tried again, and holds back %d later events: %s",
                merchant,
                len(line.events) - 1,
                error,
                exc_info=None if database_errors.is_temporary(error) else error,
            )
        line.submission, line.messages, line.limit = None, [], 1

    def _acknowledge(self) -> None:
        finished, self._finished = self._finished, []
        for task in finished:
            if task.workflow:
                task_workflows.go_on(task.workflow, rejected=task.rejected)
        if finished:
            self._queue.acknowledge([task.id for task in finished])


def _merchant_of(event: object) -> str:
    """As validation will read it. Events that name none share a line, and are all rejected."""
    with suppress(Invalid):
        if isinstance(event, dict):
            return typed_input.optional_line(event.get("merchant"), "merchant") or ""
    return ""
