"""Gathering answers into batches for a thread to record. None is let go until that has been done.

The same thread looks out for an outage of ours, since it is the first to know of silent endpoints.
"""

import math
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future

from django import db

from webhooks.dispatch import recording
from webhooks.dispatch.flight import Flight
from webhooks.health import outages

# A batch costs a few milliseconds however small it is, so answers gather for this long.
GATHER_SECONDS = 0.1
# A batch this large is written at once, so that its slots come free.
ENOUGH = 200
# How often the rule for our own outages is applied, while requests go unanswered.
REVIEW_SECONDS = 2


class Recorder:
    """Only the loop's thread changes it. The executor runs one batch at a time."""

    def __init__(self, executor: Executor, on_written: Callable[[], object]) -> None:
        self._executor, self._on_written = executor, on_written
        self._waiting: list[Flight] = []
        self._writing: tuple[list[Flight], Future[None]] | None = None
        self._write_at = math.inf
        # An outage may be going on when a dispatcher starts.
        self._outage_possible, self._reviewed_at = True, -math.inf

    @property
    def next_step(self) -> float:
        """On the monotonic clock. While a batch is being written, `on_written` says when."""
        return math.inf if self._writing else self._write_at

    @property
    def gathering(self) -> bool:
        return self._write_at < math.inf

    def add(self, flight: Flight, *, at_once: bool) -> None:
        self._waiting.append(flight)
        wait = 0 if at_once or len(self._waiting) >= ENOUGH else GATHER_SECONDS
        self._write_at = min(self._write_at, time.monotonic() + wait)

    def tick(self) -> None:
        """Call it every second, so that the last answers before a lull are reviewed too."""
        if self._outage_possible:
            self._write_at = -math.inf

    def step(self) -> list[Flight]:
        """Return what has been recorded since the last step. After an error, step again."""
        recorded: list[Flight] = []
        if self._writing and self._writing[1].done():
            (recorded, written), self._writing = self._writing, None
            if error := written.exception():
                self._waiting, self._write_at = recorded + self._waiting, -math.inf
                raise error
        if time.monotonic() >= self.next_step:
            batch, self._waiting, self._write_at = self._waiting, [], math.inf
            self._writing = batch, self._executor.submit(self._write, batch)
            self._writing[1].add_done_callback(lambda _: self._on_written())
        return recorded

    def _write(self, batch: list[Flight]) -> None:
        try:
            if batch:
                recording.record(batch)
            if any(each.exchange and recording.unanswered(each.exchange) for each in batch):
                self._outage_possible = True
            if self._outage_possible and time.monotonic() - self._reviewed_at >= REVIEW_SECONDS:
                self._outage_possible, self._reviewed_at = outages.review(), time.monotonic()
        except db.Error:
            db.connection.close()
            raise
