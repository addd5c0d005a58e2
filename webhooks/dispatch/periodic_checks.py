"""The checks that a dispatcher makes between rounds, so that none of them depends on beat."""

import time

from webhooks.dispatch import clock_jumps
from webhooks.health import outages

OUTAGE_REVIEW_SECONDS = 2
CLOCK_CHECK_SECONDS = 10


class PeriodicChecks:
    def __init__(self) -> None:
        # An outage may be going on when a dispatcher starts.
        self._outage_possible = True
        self._next_review = self._clock_checked_at = 0.0

    def note_unanswered_request(self) -> None:
        self._outage_possible = True

    def review_next(self) -> None:
        self._next_review = 0.0

    def run(self) -> None:
        # By the wall clock, so that its correction sets the check off at once.
        if abs(time.time() - self._clock_checked_at) >= CLOCK_CHECK_SECONDS:
            clock_jumps.repair()
            self._clock_checked_at = time.time()
        if self._outage_possible and time.monotonic() >= self._next_review:
            self._outage_possible = outages.review()
            self._next_review = time.monotonic() + OUTAGE_REVIEW_SECONDS
