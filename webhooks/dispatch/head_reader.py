"""Reading the head of every queue, on a thread beside the loop.

While another transaction stays open, such as a dump, the read has to pass over every delivery that
has been settled since it began. That can take many seconds, and meanwhile the loop must go on
sending new events and renewing its lease.
"""

import math
import time
from collections.abc import Callable, Collection
from concurrent.futures import Future, ThreadPoolExecutor

from django import db

from webhooks.deliveries import heads
from webhooks.deliveries.heads import Queued

# How often the heads are read, in case a delivery was made due without its stamp.
AUDIT_SECONDS = 60

StartRead = Callable[[Collection[int]], Future[list[Queued]]]


def on_a_thread(held: Collection[int]) -> Future[list[Queued]]:
    def read() -> list[Queued]:
        try:
            return heads.read(held)
        finally:
            # A connection that was kept could be to a server that is no longer the primary.
            db.connection.close()

    executor = ThreadPoolExecutor(1, "heads")
    reading = executor.submit(read)
    executor.shutdown(wait=False)
    return reading


class HeadReader:
    """Only the loop's thread uses it. One read runs at a time."""

    def __init__(self, start_read: StartRead, wake: Callable[[], object]) -> None:
        self._start_read, self._wake = start_read, wake
        self._reading: Future[list[Queued]] | None = None
        self._next_audit = math.inf
        # Set when a look may have missed something. Only a read that starts afterwards covers it.
        self.needed = False
        self._only_auditing = False

    @property
    def busy(self) -> bool:
        return self.needed or self._reading is not None

    @property
    def due(self) -> bool:
        return self._reading is None and (self.needed or time.monotonic() >= self._next_audit)

    @property
    def is_audit(self) -> bool:
        """Whether the looks should already have found all that the last read did."""
        return self._only_auditing and not self.needed

    def start(self, held: Collection[int]) -> None:
        self._reading = self._start_read(held)
        self._only_auditing, self.needed = not self.needed, False
        self._reading.add_done_callback(lambda _: self._wake())

    def collect(self) -> list[Queued] | None:
        """Return the heads once they have been read, or raise the read's error."""
        if self._reading is None or not self._reading.done():
            return None
        finished, self._reading = self._reading, None
        self._next_audit = time.monotonic() + AUDIT_SECONDS
        if self.needed:
            self._wake()
        return finished.result()
