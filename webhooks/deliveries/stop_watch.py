"""Knowing the stops in force on the sender's thread, which cannot ask the database.

A request can wait for seconds, for a token or a look-up, after its delivery was found to be clear.
So while any request is open the stops are read again and again, and none starts on older news than
a second's.
"""

import math
import time

from webhooks.models import Stop

# How often the stops are read while a request is open.
READ_SECONDS = 0.4
# No request that a stop covers starts later than this after the stop was committed.
TAKES_EFFECT_SECONDS = 1.0


class StopWatch:
    def __init__(self) -> None:
        # By their priorities.
        self.in_force: dict[int, Stop] = {}
        self._read_at = -math.inf

    @property
    def next_read(self) -> float:
        """On the monotonic clock."""
        return self._read_at + READ_SECONDS

    def read(self) -> bool:
        """Returns whether a stop has been made or lifted since the last time."""
        asked_at, before = time.monotonic(), self.in_force
        self.in_force = {stop.priority: stop for stop in Stop.objects.in_force()}
        self._read_at = asked_at
        return self.in_force != before

    def allows(self, event_type: str, merchant_id: str, clear_at: float = -math.inf) -> bool:
        """Whether a request may start. `clear_at` is when its delivery was last seen to be clear.

        Any thread may call this.
        """
        if time.monotonic() >= max(clear_at, self._read_at) + TAKES_EFFECT_SECONDS:
            return False
        # What was read before the delivery was found clear may be a stop that has been lifted.
        return self._read_at < clear_at or not any(
            stop.covers(event_type, merchant_id) for stop in self.in_force.values()
        )
