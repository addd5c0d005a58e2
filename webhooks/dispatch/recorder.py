"""Answers waiting to be recorded. None is let go until the database has taken it."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from django import db

from webhooks.dispatch import recording
from webhooks.dispatch.slots import Charge

# A batch this large is written on a second connection, while the next one is being claimed.
LARGE = 200


class Answer(NamedTuple):
    result: recording.Result
    charge: Charge


class Recorder:
    def __init__(self, on_written: Callable[[], None]) -> None:
        self._on_written = on_written
        self._waiting: deque[Answer] = deque()
        self._batch: list[Answer] = []
        self._writing: Future[list[recording.Retry]] | None = None
        self._aside = ThreadPoolExecutor(1, "recorder")

    def add(self, answer: Answer) -> None:
        """Any thread may call this."""
        self._waiting.append(answer)

    @property
    def waiting(self) -> int:
        return len(self._waiting)

    def step(self, *, last: bool) -> tuple[list[Answer], list[recording.Retry]]:
        """Return what has been recorded since the previous step. After an error, step again."""
        if self._writing is None:
            self._fill()
            if last or not self._start_aside():
                return self._written(_write(self._batch))
        elif self._writing.done():
            writing, self._writing = self._writing, None
            written = self._written(writing.result())
            self._fill()
            if not last:
                self._start_aside()
            return written
        return [], []

    def close(self) -> None:
        self._aside.submit(db.connections.close_all)
        self._aside.shutdown()

    def _fill(self) -> None:
        self._batch += [self._waiting.popleft() for _ in range(len(self._waiting))]

    def _start_aside(self) -> bool:
        # SQLite has one writer at a time, and no second connection sees into an open transaction.
        if (
            len(self._batch) < LARGE
            or db.connection.vendor == "sqlite"
            or db.connection.in_atomic_block
        ):
            return False
        self._writing = self._aside.submit(_write_aside, self._batch)
        self._writing.add_done_callback(lambda _: self._on_written())
        return True

    def _written(
        self, retries: list[recording.Retry]
    ) -> tuple[list[Answer], list[recording.Retry]]:
        batch, self._batch = self._batch, []
        return batch, retries


def _write(batch: list[Answer]) -> list[recording.Retry]:
    return recording.record([answer.result for answer in batch]) if batch else []


def _write_aside(batch: list[Answer]) -> list[recording.Retry]:
    db.close_old_connections()
    return _write(batch)
