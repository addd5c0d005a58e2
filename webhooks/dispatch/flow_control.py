"""What one endpoint has waiting, and how many requests it may be sent now. It is pure."""

import math
from dataclasses import dataclass, field
from datetime import datetime
from urllib.parse import urlsplit

import msgspec

from webhooks import sql
from webhooks.contract import pacing, retries
from webhooks.contract.outcomes import ATTEMPT_SECONDS, Outcome
from webhooks.transport.exchange import Exchange

# How many requests may be open to an endpoint that has yet to show what it can take.
FIRST_CAP = 4
# Each time-out costs a connection, so an endpoint that hangs is left no more than this.
SMALLEST_CAP = 2
# An endpoint that takes this long is slow. A faster one's cap can grow until it gets its full rate.
SLOW_SECONDS = 2
# An endpoint's oldest work gets a turn after this many requests for newer work.
NEWER_TURNS = 3

Place = tuple[datetime, sql.Id]


class Limits(msgspec.Struct):
    """What the database says about an endpoint."""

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
    children: bool = False

    @property
    def probing(self) -> bool:
        return bool(self.paused or self.silent_in_outage)


@dataclass(slots=True, eq=False)
class Flow:
    """One endpoint, as its dispatcher sees it. Times are Unix seconds."""

    limits: Limits
    # Its host and port.
    host: str = ""
    # For each priority, the place in its queue from which it has work that has not been started.
    marks: dict[int, Place] = field(default_factory=dict)
    # How many requests have started since its oldest work last had a turn.
    passed_over: int = 0
    # The cap on its open requests doubles each round trip, up to twice `most_open`.
    cap: int = FIRST_CAP
    open: int = 0
    # The most requests that it has recently had open at once.
    most_open: int = 0
    # How many requests have started since it last had that many open.
    since_most_open: int = 0
    slow: bool = False
    answered: bool = False
    started_at: float = 0.0
    # Whether the delivery last chosen as its probe was one that a stop covers.
    probe_was_stopped: bool = False
    # The rate limit's clock. It stays in memory because an endpoint has one sender.
    next_send_at: float = 0.0

    def __post_init__(self) -> None:
        self.learn(self.limits)

    def learn(self, limits: Limits) -> None:
        parts = urlsplit(limits.url)
        port = parts.port or (80 if parts.scheme == "http" else 443)
        self.limits, self.host = limits, f"{parts.hostname}:{port}"

    def room(self, now: float, *, fresh: bool) -> int:
        """How many more requests may start now."""
        if self._opens_at(now, fresh=fresh) > now:
            return 0
        paced = pacing.available(self._clock(now, fresh=fresh), self.limits.rate_limit, now)
        return min(self._spare(fresh=fresh), 1 if self.limits.probing else max(paced, 1))

    def ready_at(self, now: float) -> float:
        """When it has marked work and room for it. Infinite if time alone will not do."""
        if not self.marks or self._spare(fresh=False) <= 0:
            return math.inf
        return max(min(self.marks.values())[0].timestamp(), self._opens_at(now, fresh=False))

    def next_priority(self, now: float) -> int:
        """Which queue to catch up on: the most urgent that is due or, in its turn, the oldest."""
        oldest = min(self.marks, key=self.marks.__getitem__)
        due = [priority for priority, (at, _) in self.marks.items() if at.timestamp() <= now]
        if self.passed_over >= NEWER_TURNS or min(due) == oldest:
            self.passed_over = 0
            return oldest
        self.passed_over += 1
        return min(due)

    def held_back(self, now: float) -> bool:
        """Whether it waits for something that another process can end."""
        return not self.limits.active or self.limits.probing or self.limits.next_send_at > now

    def rest(self, until: float) -> None:
        self.next_send_at = pacing.paused_until(until)

    def start(self, now: float, *, fresh: bool) -> None:
        self.next_send_at = pacing.after(self._own_clock(now), self.limits.rate_limit, now, 1)
        self.open, self.probe_was_stopped = self.open + 1, False
        self.started_at, self.since_most_open = now, self.since_most_open + 1
        # An endpoint that begins to hang fills its cap with new connections, which keeps the sender
        # busy. So `most_open` is halved when it has not been reached for a while.
        if self.open >= self.most_open or self.since_most_open > 2 * self.most_open:
            self.most_open, self.since_most_open = max(self.most_open // 2, self.open), 0
        self.passed_over += fresh and bool(self.marks)

    def finish(self, exchange: Exchange) -> None:
        self.open -= 1
        if exchange.outcome is Outcome.INTERRUPTED:
            return
        self.slow = exchange.seconds >= SLOW_SECONDS
        self.answered = exchange.status_code is not None
        if exchange.outcome is Outcome.DELIVERED:
            largest = min(2 * self.most_open, self.limits.rate_limit * SLOW_SECONDS)
            self.cap = min(self.cap + (self.cap < largest), max(largest, FIRST_CAP))
            return
        if exchange.outcome is Outcome.TIMEOUT or exchange.status_code in (429, 503):
            self.cap = max(self.cap // 2, SMALLEST_CAP)
        if retries.backoff_seconds(exchange.status_code, exchange.retry_after):
            # This lasts until the answer has been recorded, with the whole wait that it asks for.
            self.rest(exchange.finished_at.timestamp() + retries.SHORTEST_BACKOFF_SECONDS)

    def _goes_first(self, *, fresh: bool) -> bool:
        """Catching up leaves some of the cap and of the rate to fresh work, except in its turn."""
        return fresh or self.passed_over >= NEWER_TURNS

    def _spare(self, *, fresh: bool) -> int:
        return self.cap - self.open + (self.answered and self._goes_first(fresh=fresh))

    def _opens_at(self, now: float, *, fresh: bool) -> float:
        if not self.limits.active:
            return math.inf
        opens_at = pacing.opens_at(self._clock(now, fresh=fresh))
        if self.limits.probing and self.started_at <= now:
            return max(opens_at, self.started_at + pacing.PROBE_SECONDS)
        return opens_at

    def _clock(self, now: float, *, fresh: bool) -> float:
        left_over = 0 if self._goes_first(fresh=fresh) else pacing.BURST_SECONDS / 2
        return max(max(self._own_clock(now), now) + left_over, self.limits.next_send_at)

    def _own_clock(self, now: float) -> float:
        """It never rightly runs as far ahead as an attempt lasts, unless the system's went back."""
        return self.next_send_at if self.next_send_at < now + ATTEMPT_SECONDS else 0.0
