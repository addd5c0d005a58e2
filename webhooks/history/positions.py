"""Positions, which put rows in an order that a cursor can follow without a gap.

No number given while writing can be that order, since transactions commit out of turn and writers
must not wait for each other. So readers give the numbers. A reader takes a lock and numbers the
committed rows that have no position yet. A row that commits late is numbered late, ahead of every
cursor, and holds nobody up meanwhile. The head is the last position given out.
"""

from collections.abc import Callable
from datetime import datetime

from django.utils import timezone

from webhooks.history.feed_cursor import microseconds


def next_after(head: int) -> int:
    """The first of the next positions. The caller holds the lock until it has committed them."""
    # Never behind the clock. A restored backup has forgotten the positions given since it was made,
    # and counting on from its head would put new rows behind the cursors that readers still hold.
    return max(head + 1, microseconds(timezone.now()))


def is_lost(position: int, head: Callable[[], int], now: datetime) -> bool:
    """Whether it was given out before a restore, so that new rows would be numbered behind it."""
    return position > microseconds(now) and position > head()
