"""Gathering small writes into groups that share a commit.

- A commit costs a millisecond or more, however little it writes. So a group waits for as many items
  as its queue had when the last commit ended, but only until `GATHER_SECONDS` after that. An idle
  queue commits at once. So do callers that each wait for their answer, as soon as all are back.
  Under a steady stream, groups grow until the time limit closes them.
- A slow queue must hold up no other. So each has one group in progress at most, and goes to the
  back of the executor's line after every commit.
- Anyone can make up a queue's name. So a queue has no thread, and is forgotten once it is idle.
"""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor
from typing import Generic, TypeVar

# The longest that a group stays open after the previous commit has ended. A shorter wait means more
# commits, and so more CPU. On a machine that is short of CPU, that makes events arrive later.
# A longer wait delays light traffic, where one event would wait for the next to arrive.
GATHER_SECONDS = 0.01

Item = TypeVar("Item")
Result = TypeVar("Result")

logger = logging.getLogger(__name__)


class _Queue(Generic[Item]):
    def __init__(self, lock: threading.Lock) -> None:
        # Each item with its share of a full group.
        self.waiting: deque[tuple[Item, float]] = deque()
        self.shares = 0.0
        self.expected = 1
        self.closes_at = 0.0
        self.completed = threading.Condition(lock)

    def is_complete(self) -> bool:
        return len(self.waiting) >= self.expected or self.shares >= 1

    def take_group(self) -> list[Item]:
        group, taken = [], 0.0
        while self.waiting and taken < 1:
            item, share = self.waiting.popleft()
            group.append(item)
            taken += share
        self.shares = self.shares - taken if self.waiting else 0
        return group


class Groups(Generic[Item, Result]):
    def __init__(
        self,
        executor: Executor,
        commit: Callable[[str, list[Item]], Result],
        answer: Callable[[list[Item], Result | Exception], None],
    ) -> None:
        """`commit` gets a queue's name and a group. `answer` gets what it returned or raised."""
        self._executor, self._commit, self._answer = executor, commit, answer
        self._queues: dict[str, _Queue[Item]] = {}
        self._lock = threading.Lock()

    def waiting(self, name: str) -> int:
        queue = self._queues.get(name)
        return len(queue.waiting) if queue else 0

    def add(self, name: str, item: Item, share: float) -> None:
        """Returns at once. A group is full when its items' shares come to 1."""
        with self._lock:
            if (queue := self._queues.get(name)) is None:
                queue = self._queues[name] = _Queue(self._lock)
                self._executor.submit(self._take_turn, name, queue)
            queue.waiting.append((item, share))
            queue.shares += share
            if queue.is_complete():
                queue.completed.notify()

    def _take_turn(self, name: str, queue: _Queue[Item]) -> None:
        with self._lock:
            queue.completed.wait_for(queue.is_complete, max(queue.closes_at - time.monotonic(), 0))
            group = queue.take_group()
            if not group:
                del self._queues[name]
                return
        result: Result | Exception
        try:
            result = self._commit(name, group)
        except Exception as error:
            result = error
        # This comes before the answers, or a caller that came straight back would count twice.
        with self._lock:
            queue.expected = len(group) + len(queue.waiting)
            queue.closes_at = time.monotonic() + GATHER_SECONDS
        try:
            self._answer(group, result)
        except Exception:
            logger.exception("A group's callers could not be answered")
        with self._lock:
            if queue.expected == 1 and not queue.waiting:
                del self._queues[name]
            else:
                self._executor.submit(self._take_turn, name, queue)
