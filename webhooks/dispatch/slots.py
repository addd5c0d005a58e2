"""How one dispatcher shares out its open requests, so that nobody can take them all."""

import time
from collections import Counter
from dataclasses import dataclass

import msgspec

from webhooks import sql
from webhooks.contract.outcomes import Outcome
from webhooks.transport.exchange import Exchange

SLOTS = 4096
# A request takes one slot for each part of its body this long, which bounds them all at 64 MiB.
SLOT_BYTES = 16 * 1024
PER_MERCHANT = SLOTS // 8
# What slow endpoints may take, and what they and all backlogs may take together.
FOR_SLOW = SLOTS // 2
FOR_BACKLOGS = SLOTS * 3 // 4
SLOW_SECONDS = 2.0

FIRST_CAP = 4
# Each time-out costs a connection, and so a handshake.
SMALLEST_CAP = 2
# The default rate limit, 500 a second, at half a second a request.
LARGEST_CAP = 256
# An endpoint that has left its new events unanswered for this long may have begun to hang.
SILENT_SECONDS = 1.0
# What we have learnt about an endpoint is dropped when it has had no request for this long.
FORGET_SECONDS = 600


@dataclass(slots=True)
class Lane:
    """One endpoint's open requests. Its cap doubles each round trip while it is the limit."""

    merchant_id: str = ""
    cap: int = FIRST_CAP
    open: int = 0
    # Those of them that carry a new event. The others may be waiting for their turn to start.
    open_fresh: int = 0
    slow: bool = False
    # Whether its last request got an answer, and so left a connection. None before the first.
    answered: bool | None = None
    waiting_since: float = 0.0
    full: bool = False
    turns: int = 0
    # The slots that its last request took, which is our guess for the next.
    slots_each: int = 1
    used_at: float = 0.0

    def note_size(self, body_bytes: int) -> None:
        self.slots_each = 1 + body_bytes // SLOT_BYTES

    @property
    def silent(self) -> bool:
        """Whether a further request will probably need a new connection, and then lose it."""
        return self.answered is False or (
            self.open_fresh > 0 and time.monotonic() - self.waiting_since > SILENT_SECONDS
        )

    def room(self, *, backlog: bool) -> int:
        # Its own backlog never keeps a new event out: that may go a little over the cap.
        kept_out = not backlog and self.answered and not self.open_fresh
        return 1 if kept_out and self.cap <= self.open < self.cap + 2 else self.cap - self.open

    def adapt(self, exchange: Exchange) -> None:
        if exchange.outcome is Outcome.INTERRUPTED:
            return
        self.slow = exchange.seconds >= SLOW_SECONDS
        self.answered = exchange.status_code is not None
        self.waiting_since = time.monotonic()
        if exchange.outcome is Outcome.TIMEOUT or exchange.status_code in (429, 503):
            self.cap = max(self.cap // 2, SMALLEST_CAP)
        elif exchange.outcome is Outcome.DELIVERED and self.full:
            self.cap = min(self.cap + 1, LARGEST_CAP)


class Hold(msgspec.Struct):
    """Slots in use, as they were counted when taken."""

    lane: Lane
    requests: int
    slots: int
    slow: bool
    fresh: bool = False


class Slots:
    def __init__(self) -> None:
        self.taken = 0
        self._slow = 0
        self._merchants: Counter[str] = Counter()
        self._lanes: dict[sql.Id, Lane] = {}
        self._next_forgetting = 0.0

    def forget_idle(self) -> None:
        if (now := time.monotonic()) < self._next_forgetting:
            return
        self._next_forgetting = now + FORGET_SECONDS / 10
        self._lanes = {
            id: lane
            for id, lane in self._lanes.items()
            if lane.open or now - lane.used_at < FORGET_SECONDS
        }
        self._merchants = +self._merchants

    def lane(self, endpoint_id: sql.Id) -> Lane:
        lane = self._lanes.get(endpoint_id)
        if lane is None:
            lane = self._lanes[endpoint_id] = Lane(used_at=time.monotonic())
        return lane

    def room(self, lane: Lane, *, backlog: bool) -> int:
        """How many more requests it may have open.

        One may start while any slot is unused, or small bodies would keep a large one out for ever.
        """
        fitting = -(-self.unused(lane, backlog=backlog) // lane.slots_each)
        return max(min(lane.room(backlog=backlog), fitting), 0)

    def unused(self, lane: Lane, *, backlog: bool) -> int:
        """The slots left in the smallest of the shares that it draws on."""
        return min(
            PER_MERCHANT - self._merchants[lane.merchant_id],
            (FOR_BACKLOGS if backlog or lane.slow else SLOTS) - self.taken,
            FOR_SLOW - self._slow if lane.slow else SLOTS,
        )

    def reserve(self, lane: Lane, requests: int) -> Hold:
        """For requests that are about to be claimed."""
        return self._count(Hold(lane, requests, requests * lane.slots_each, lane.slow), 1)

    def take(self, lane: Lane, body: bytes, *, fresh: bool = True) -> Hold:
        lane.used_at = time.monotonic()
        if fresh and not lane.open_fresh:
            lane.waiting_since = lane.used_at
        lane.note_size(len(body))
        hold = self._count(Hold(lane, 1, lane.slots_each, lane.slow, fresh), 1)
        lane.full = lane.open >= lane.cap
        return hold

    def release(self, hold: Hold) -> None:
        self._count(hold, -1)

    def _count(self, hold: Hold, sign: int) -> Hold:
        slots = sign * hold.slots
        hold.lane.open += sign * hold.requests
        hold.lane.open_fresh += sign * hold.fresh
        self.taken += slots
        self._merchants[hold.lane.merchant_id] += slots
        if hold.slow:
            self._slow += slots
        return hold
