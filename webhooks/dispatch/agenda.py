"""Which endpoints have work, as far as this dispatcher knows.

It is only a guide to where to claim. Whatever it misses, the next sweep finds.
"""

import heapq
import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import msgspec

from webhooks import sql
from webhooks.contract import pacing
from webhooks.models.delivery import FRESH

# How long a publisher's commit may take without its event having to wait for a sweep.
COMMIT_LAG = timedelta(seconds=1)
SWEEP_SECONDS = 1.0
# A sweep visits every endpoint that has a queue, so with very many it runs less often.
SWEEP_SHARE = 0.01
LONGEST_SWEEP_GAP_SECONDS = 5.0


class _Unsent(msgspec.Struct):
    endpoint_id: sql.Id
    count: int


class _Head(msgspec.Struct):
    endpoint_id: sql.Id
    due_at: datetime


class _Slowed(msgspec.Struct):
    endpoint_id: sql.Id
    next_slot: float


@dataclass(slots=True)
class Want:
    """How many new and how many older deliveries to ask of one endpoint's queue."""

    floor: datetime
    fresh: int = 0
    backlog: int = 0


class Agenda:
    def __init__(self) -> None:
        self._fresh: dict[sql.Id, int] = {}
        # In the order of their turns, each with the due time at the head of its queue.
        self._due: dict[sql.Id, datetime] = {}
        self._later: list[tuple[datetime, sql.Id]] = []
        self._resting: dict[sql.Id, datetime] = {}
        self._looked_at = datetime.min.replace(tzinfo=UTC)
        self._next_sweep = 0.0
        # At how many endpoints the last refresh found new deliveries.
        self.arrivals = 0

    def sweep_next(self) -> None:
        self._next_sweep = 0.0

    def refresh(self, now: datetime) -> None:
        since = min(max(self._looked_at, now - FRESH), now) - COMMIT_LAG
        with sql.indexed_read():
            if sweeping := time.monotonic() >= self._next_sweep:
                self._sweep(now)
            unsent = {
                r.endpoint_id: r.count for r in sql.fetch("dispatch/unsent", _Unsent, since=since)
            }
        # The count leaves out those that have been waiting since before `since`.
        self._fresh |= {id: max(count, self._fresh.get(id, 0)) for id, count in unsent.items()}
        self.arrivals = len(unsent)
        if sweeping:  # One new event is no backlog, and would take a turn from real ones.
            self._due = {
                id: at for id, at in self._due.items() if at <= since or unsent.get(id) != 1
            }
        self._looked_at = now
        while self._later and self._later[0][0] <= now:
            due_at, endpoint_id = heapq.heappop(self._later)
            self._due.setdefault(endpoint_id, due_at)
        self._resting = {id: until for id, until in self._resting.items() if until > now}

    def choose(
        self, now: datetime, fresh: int, backlog: int, grant: Callable[[sql.Id, int, bool], int]
    ) -> dict[sql.Id, Want]:
        """Up to `fresh` new deliveries, and an even spread of `backlog` older ones.

        `grant` is asked for some number for an endpoint, and told whether they are older ones.
        """
        wants: dict[sql.Id, Want] = {}
        recently = now - 2 * FRESH
        for id, count in self._fresh.items():
            if fresh <= 0:
                break
            if id not in self._resting and (count := grant(id, min(count, fresh), False)):
                wants[id] = Want(self._due.get(id, recently), fresh=count)
                fresh -= count

        ready: list[tuple[sql.Id, int]] = []
        for id in self._due:
            if len(ready) >= backlog:
                break
            if id not in self._resting and (count := grant(id, backlog, True)):
                ready.append((id, count))
        for id, count in ready:
            head = self._due[id] = self._due.pop(id)  # To the back of the line.
            wants.setdefault(id, Want(head)).backlog = min(count, backlog // len(ready))
        return wants

    def claimed(self, endpoint_id: sql.Id, count: int, *, emptied: bool) -> None:
        left = self._fresh.pop(endpoint_id, 0) - count
        if emptied:
            self._due.pop(endpoint_id, None)
        elif left > 0:
            self._fresh[endpoint_id] = left

    def rest(self, endpoint_id: sql.Id, until: datetime) -> None:
        self._resting[endpoint_id] = until

    def expect(self, endpoint_id: sql.Id, due_at: datetime) -> None:
        heapq.heappush(self._later, (due_at, endpoint_id))

    def next_due(self, now: datetime) -> datetime | None:
        """When there will next be something to claim."""
        times = [self._resting.get(id, now) for id in (*self._fresh, *self._due)]
        return min(times + [due_at for due_at, _ in self._later[:1]], default=None)

    def _sweep(self, now: datetime) -> None:
        began = time.monotonic()
        heads = {
            row.endpoint_id: row.due_at
            for row in sql.fetch("deliveries/queue_heads", _Head, now=now)
        }
        due = {id: due_at for id, due_at in heads.items() if due_at <= now}
        # Newcomers go first, in an order that no other dispatcher has. The rest keep their turns.
        newcomers = [id for id in due if id not in self._due]
        random.shuffle(newcomers)
        self._due = {id: due[id] for id in (*newcomers, *self._due) if id in due}
        self._later = sorted((due_at, id) for id, due_at in heads.items() if due_at > now)
        self._fresh = {id: count for id, count in self._fresh.items() if id in due}
        self._resting = {
            row.endpoint_id: datetime.fromtimestamp(pacing.opens_at(row.next_slot), UTC)
            for row in sql.fetch("dispatch/slowed_endpoints", _Slowed, now=now.timestamp())
        }
        gap = min((time.monotonic() - began) / SWEEP_SHARE, LONGEST_SWEEP_GAP_SECONDS)
        self._next_sweep = began + max(gap, SWEEP_SECONDS)
