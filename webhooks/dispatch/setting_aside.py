"""Moving deliveries that a stop covers out of their endpoints' ordinary queues."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime

import msgspec

from webhooks import sql
from webhooks.dispatch.flight import Flight

# How many further deliveries one batch examines. Answers wait to be recorded meanwhile.
LOOK_AHEAD = 4000


class _Stretch(msgspec.Struct):
    """This many deliveries of one queue, starting at a place in it."""

    endpoint_id: sql.Id
    priority: int
    due_at: datetime
    id: sql.Id
    count: int
    stop_priority: int | None


def set_aside(stopped: Sequence[Flight]) -> None:
    """From the first of these in each queue on, move what the same stop covers.

    The loop reads a queue only as fast as its endpoint can be sent to. At that pace, a backlog of
    stopped deliveries would stand in the way of the others for hours.
    """
    by_queue = defaultdict(list)
    for flight in sorted(stopped, key=lambda flight: flight.row.place):
        row = flight.row
        by_queue[row.endpoint_id, row.priority, flight.delivery.stop_priority].append(row.place)
    stretches = [
        _Stretch(to, priority, *places[0], len(places) + LOOK_AHEAD // len(by_queue), stop_priority)
        for (to, priority, stop_priority), places in by_queue.items()
    ]
    sql.execute("dispatch/set_aside", stretches, now=datetime.now(UTC))
