"""Finding out which endpoints have work, and keeping them in the scheduler's lines.

The lines are only a guide to where to claim. Whatever they miss, the next sweep finds.
"""

import heapq
import time
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta

import msgspec

from webhooks import sql
from webhooks.deliveries import heads, ordering
from webhooks.dispatch.flow_control import Flow, Limits
from webhooks.dispatch.scheduler import NEW_FOR, Line, Queue, Waiting
from webhooks.models import Delivery

# How long a publisher's commit may take without its event having to wait for a recount.
COMMIT_LAG = timedelta(seconds=1)
# Most rounds count only the events of the last `COMMIT_LAG`. A recount looks back over `NEW_FOR`,
# and finds what they missed. A sweep may not, since it sees only the head of each queue.
RECOUNT_EVERY = timedelta(seconds=1)
SWEEP_SECONDS = 1.0
# A sweep visits every endpoint that has a queue, so with very many it runs less often.
SWEEP_SHARE = 0.01
LONGEST_SWEEP_GAP_SECONDS = 5.0
# What we have learnt about an endpoint is dropped when it has had no work for this long.
FORGET_SECONDS = 600

_STORED = {line.priority: line for line in (Line.NEW, Line.RETRY, Line.BACKLOG)}


class _Id(msgspec.Struct):
    id: sql.Id


class _Unsent(msgspec.Struct):
    endpoint_id: sql.Id
    count: int


class Discovery:
    def __init__(self, owns: Callable[[sql.Id], bool]) -> None:
        self.lines: dict[Line, Queue] = {line: {} for line in Line}
        self.flows: dict[sql.Id, Flow] = {}
        # The endpoints that do not answer, as an ordered set. The least recently tried is first.
        self.silent: dict[Flow, None] = {}
        self._owns = owns
        # The due time, endpoint and stored priority of work that has yet to join a line.
        self._later: list[tuple[datetime, sql.Id, int]] = []
        self._outdated: set[sql.Id] = set()
        self._had_work: set[sql.Id] = set()
        self._looked_at = self._recounted_at = datetime.min.replace(tzinfo=UTC)
        self._next_sweep, self._next_forgetting = 0.0, time.monotonic() + FORGET_SECONDS

    def sweep_next(self) -> None:
        self._next_sweep = 0.0

    def expect(self, endpoint_id: sql.Id, priority: int, due_at: datetime) -> None:
        heapq.heappush(self._later, (due_at, endpoint_id, priority))

    def reread(self, endpoint_id: sql.Id) -> None:
        """Its limits have changed, which must be known before the next choice."""
        self._outdated.add(endpoint_id)

    def update_silent(self, flow: Flow) -> None:
        """Call it whenever a request to this endpoint starts or finishes."""
        self.silent.pop(flow, None)
        if flow.silent:
            self.silent[flow] = None

    def refresh(self, now: datetime) -> None:
        since = min(max(self._looked_at, now - NEW_FOR), now) - COMMIT_LAG
        if abs(now - self._recounted_at) >= RECOUNT_EVERY:
            since, self._recounted_at = min(since, now - NEW_FOR), now
        unsent = sql.fetch("dispatch/unsent", _Unsent, since=since)
        counts = {row.endpoint_id: row.count for row in unsent if self._owns(row.endpoint_id)}
        if time.monotonic() >= self._next_sweep:
            self._sweep(now)
        due = []
        while self._later and self._later[0][0] <= now:
            if self._owns((work := heapq.heappop(self._later))[1]):
                due.append(work)
        found = {*counts, *(id for _, id, _ in due)}
        self._had_work |= found
        self.read_limits(self._outdated | {id for id in found if not self._known_active(id)})
        self._outdated, self._looked_at = set(), now
        for id, count in counts.items():
            self._join(id, Line.NEW, now - NEW_FOR, count)
        for due_at, id, priority in due:
            overdue = priority == Line.NEW.priority and due_at < now - NEW_FOR
            if overdue or priority != Line.NEW.priority or due_at <= since or id not in counts:
                self._join(id, Line.OVERDUE if overdue else _STORED[priority], due_at, None)

    def read_limits(self, endpoint_ids: Iterable[sql.Id]) -> bool:
        """Return whether any have changed."""
        changed = False
        for limits in sql.fetch("dispatch/limits", Limits, list(map(_Id, endpoint_ids))):
            if (flow := self.flows.get(limits.id)) is None:
                self.flows[limits.id] = Flow(limits)
            elif flow.limits != limits:
                changed = True
                flow.learn(limits)
                if not limits.active:
                    self.leave(flow, *Line)
        return changed

    def served(self, flow: Flow, line: Line, claimed: int, now: datetime, *, emptied: bool) -> None:
        """Move it and its merchant to the back of the line, or out of it."""
        queue, id, merchant_id = self.lines[line], flow.limits.id, flow.limits.merchant_id
        endpoints = queue.pop(merchant_id)
        waiting = endpoints.pop(id)
        if waiting.count is not None:
            waiting.count -= claimed
        if not emptied and waiting.count != 0:
            endpoints[id] = waiting
        elif line is Line.NEW and waiting.count and waiting.since < now - NEW_FOR:
            # Those that were counted and not found have become overdue.
            self._join(id, Line.OVERDUE, waiting.since, None)
        if endpoints:
            queue[merchant_id] = endpoints

    def leave(self, flow: Flow, *lines: Line) -> None:
        for line in lines:
            endpoints = self.lines[line].get(flow.limits.merchant_id, {})
            if endpoints.pop(flow.limits.id, None) and not endpoints:
                del self.lines[line][flow.limits.merchant_id]

    def shards_changed(self) -> None:
        for id, flow in self.flows.items():
            if not self._owns(id):
                self.leave(flow, *Line)
        self.sweep_next()

    def next_due(self, now: datetime) -> datetime | None:
        """When there will next be something to claim."""
        clock = now.timestamp()
        opens = min((flow.opens_at(clock) for flow in self._in_line()), default=None)
        times = [] if opens is None else [max(datetime.fromtimestamp(max(opens, 0), UTC), now)]
        return min(times + [due_at for due_at, _, _ in self._later[:1]], default=None)

    def _in_line(self) -> set[Flow]:
        merchants = (endpoints for queue in self.lines.values() for endpoints in queue.values())
        return {waiting.flow for endpoints in merchants for waiting in endpoints.values()}

    def _known_active(self, endpoint_id: sql.Id) -> bool:
        flow = self.flows.get(endpoint_id)
        return flow is not None and flow.limits.active

    def _join(self, id: sql.Id, line: Line, since: datetime, count: int | None) -> None:
        if not self._known_active(id):
            return
        flow = self.flows[id]
        endpoints = self.lines[line].setdefault(flow.limits.merchant_id, {})
        if (waiting := endpoints.get(id)) is None:
            endpoints[id] = Waiting(flow, since, count)
        else:
            waiting.since = min(waiting.since, since)
            # Except in a recount, `count` leaves out events that are older than `COMMIT_LAG`.
            waiting.count = waiting.count and count and max(waiting.count, count)

    def _sweep(self, now: datetime) -> None:
        began, clock = time.monotonic(), now.timestamp()
        own = [head for head in heads.read(now) if self._owns(head.endpoint_id)]
        self._later = sorted(
            (head.due_at, head.endpoint_id, head.priority)
            for head in own
            if head.priority in _STORED
        )
        if blocked := [h.endpoint_id for h in own if h.priority == Delivery.Priority.BLOCKED]:
            for row in ordering.unblock_missed(blocked):
                self.expect(row.endpoint_id, Line.NEW.priority, row.due_at)
        # A verify, a new URL or the end of an outage can end a wait early.
        self._outdated |= {id for id, f in self.flows.items() if f.limits.next_send_at > clock}
        if began >= self._next_forgetting:
            in_line = self._in_line()
            self.flows = {
                id: flow
                for id, flow in self.flows.items()
                if id in self._had_work or flow.open or flow in in_line
            }
            self.silent = {flow: None for flow in self.silent if flow.limits.id in self.flows}
            self._had_work, self._next_forgetting = set(), began + FORGET_SECONDS
        gap = min((time.monotonic() - began) / SWEEP_SHARE, LONGEST_SWEEP_GAP_SECONDS)
        self._next_sweep = began + max(gap, SWEEP_SECONDS)
