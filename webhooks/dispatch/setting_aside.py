"""Moving deliveries that a stop covers out of their endpoints' ordinary queues."""

from collections.abc import Sequence
from datetime import UTC, datetime

import msgspec

from webhooks import sql
from webhooks.dispatch.flight import Flight

# How many further deliveries one batch examines. Answers wait to be recorded meanwhile.
LOOK_AHEAD = 1000


class _Stretch(msgspec.Struct):
    """This many deliveries of one queue, starting at a place in it."""

    endpoint_id: sql.Id
    priority: int
    due_at: datetime
    id: sql.Id
    count: int
    stop_priority: int


def set_aside(stopped: Sequence[Flight]) -> None:
    """Move these, and those behind them that the same stop covers.

    The loop reads a queue only as fast as its endpoint can be sent to. At that pace, a backlog of
    stopped deliveries would stand in the way of the others for hours.
    """
    last = {
        (flight.row.endpoint_id, flight.row.priority): flight
        for flight in sorted(stopped, key=lambda flight: flight.row.place)
    }
    stretches = []
    for flight in stopped:
        row = flight.row
        further = LOOK_AHEAD // len(last) if last[row.endpoint_id, row.priority] is flight else 0
        stop_priority = flight.delivery.stop_priority or row.priority
        stretches.append(
            _Stretch(row.endpoint_id, row.priority, *row.place, 1 + further, stop_priority)
        )
    sql.execute("dispatch/set_aside", stretches, now=datetime.now(UTC))
