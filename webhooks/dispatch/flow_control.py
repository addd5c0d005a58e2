"""How many requests one endpoint may be sent: its rate limit, its adaptive cap and its pause."""

from dataclasses import dataclass
from datetime import datetime
from urllib.parse import urlsplit

import msgspec

from webhooks import sql
from webhooks.contract import pacing
from webhooks.contract.outcomes import Outcome
from webhooks.transport.exchange import Exchange

FIRST_CAP = 4
# Each time-out costs a connection, and so a handshake.
SMALLEST_CAP = 2
# The default rate limit, 500 a second, at half a second a request.
LARGEST_CAP = 256
SLOW_SECONDS = 2.0
# The rate limit's clock is never rightly this far ahead. If it is, the system's was put back.
_LONGEST_LEAD_SECONDS = 5


class Limits(msgspec.Struct):
    """What the database says about an endpoint. Every claim reads it again."""

    id: sql.Id
    merchant_id: str
    url: str
    active: bool
    revision: int
    rate_limit: int
    ordered: bool
    next_send_at: float
    paused: bool
    resumed_at: datetime | None
    silent_in_outage: bool

    @property
    def probing(self) -> bool:
        return bool(self.paused or self.silent_in_outage)


@dataclass(slots=True, eq=False)
class Flow:
    """One endpoint, as its dispatcher sees it. Its cap doubles each round trip while it is full."""

    limits: Limits
    # Its host and port.
    host: str = ""
    cap: int = FIRST_CAP
    open: int = 0
    open_new: int = 0
    full: bool = False
    slow: bool = False
    # Whether its last request got an answer, and so probably left a connection open.
    answered: bool = False
    # Whether it has been sent a request and `answered` is still false.
    silent: bool = False
    # The slots that its last request took, which is our guess for the next.
    slots_each: int = 1
    # The rate limit's clock, in Unix seconds. It stays here because an endpoint has one sender.
    next_send_at: float = 0.0

    def __post_init__(self) -> None:
        self.learn(self.limits)

    def learn(self, limits: Limits) -> None:
        parts = urlsplit(limits.url)
        port = parts.port or (80 if parts.scheme == "http" else 443)
        self.limits, self.host = limits, f"{parts.hostname}:{port}"

    def room(self, now: float, *, new: bool) -> int:
        """How many more requests may start now."""
        room = self.cap - self.open
        # Its own backlog never keeps a new event out, which may go one over the cap.
        if new and room == 0 and self.answered and not self.open_new:
            room = 1
        # This shortcut changes no result. Each round asks about every full or paused endpoint.
        if room <= 0 or pacing.opens_at(self.limits.next_send_at) >= now:
            return 0
        paced = pacing.available(self._clock(now), self.limits.rate_limit, now)
        return min(room, paced, 1) if self.limits.probing else min(room, paced)

    def opens_at(self, now: float) -> float:
        return pacing.opens_at(self._clock(now))

    def rest(self, until: float) -> None:
        self.next_send_at = pacing.paused_until(until)

    def start(self, now: float, *, new: bool) -> None:
        self.next_send_at = pacing.after(self._own_clock(now), self.limits.rate_limit, now, 1)
        self.open += 1
        self.open_new += new
        self.full = self.open >= self.cap
        self.silent = not self.answered

    def finish(self, exchange: Exchange, *, new: bool) -> None:
        self.open -= 1
        self.open_new -= new
        if exchange.outcome is Outcome.INTERRUPTED:
            return
        self.slow = exchange.seconds >= SLOW_SECONDS
        self.answered = exchange.status_code is not None
        self.silent = not self.answered
        if exchange.outcome is Outcome.TIMEOUT or exchange.status_code in (429, 503):
            self.cap = max(self.cap // 2, SMALLEST_CAP)
        elif exchange.outcome is Outcome.DELIVERED and self.full:
            self.cap = min(self.cap + 1, LARGEST_CAP)

    def near_limit(self, now: float) -> bool:
        """Whether it needs short rounds to get all that it may be sent."""
        return (self.full and self.answered) or self.next_send_at >= now + pacing.BURST_SECONDS / 2

    def _clock(self, now: float) -> float:
        return max(self._own_clock(now), self.limits.next_send_at)

    def _own_clock(self, now: float) -> float:
        return self.next_send_at if self.next_send_at < now + _LONGEST_LEAD_SECONDS else 0.0
