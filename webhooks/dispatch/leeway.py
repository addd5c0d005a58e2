"""Backlogs, and handshakes with broken endpoints, get the time that new events leave over."""

from webhooks.dispatch.slots import Lane

# In one round, at the most. A request to a silent endpoint needs a new connection, which costs
# as much as five deliveries.
BACKLOG, RECONNECTS = 512, 128
# Neither ever stops: a backlog must end, and only failed attempts lead to a suspension.
LEAST_SHARE = 1 / 32
SHRINK, GROW = 0.7, 1.04


class Leeway:
    def __init__(self) -> None:
        self._share = 1 / 8
        self._reconnects = self.backlog = 0

    def begin_round(self, *, busy: bool, late: bool) -> None:
        """`busy`: there are many new events. `late`: they are being kept waiting."""
        self._share = min(max(self._share * (SHRINK if late else GROW), LEAST_SHARE), 1)
        self._reconnects = round(RECONNECTS * self._share)
        self.backlog = round(BACKLOG * self._share) if busy else BACKLOG

    def grant(self, lane: Lane, wanted: int) -> int:
        if not lane.silent:
            return wanted
        granted = min(wanted, self._reconnects)
        self._reconnects -= granted
        return granted
