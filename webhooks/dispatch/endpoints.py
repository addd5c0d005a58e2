"""The endpoints that this dispatcher has work for, kept in step with the database."""

from collections.abc import Collection, Iterable
from datetime import UTC, datetime

import msgspec

from webhooks import sql
from webhooks.contract import shards
from webhooks.deliveries.heads import Queued
from webhooks.deliveries.stop_watch import StopWatch
from webhooks.dispatch.flow_control import Flow, Limits
from webhooks.dispatch.lease import Lease
from webhooks.dispatch.scheduler import Scheduler
from webhooks.models import Delivery
from webhooks.transport.exchange import Exchange

# What we have learnt about an endpoint is dropped when it has had no work for this long.
FORGET_SECONDS = 600


class _Id(msgspec.Struct):
    id: sql.Id


def now() -> float:
    """Unix seconds, rounded as a stored due time is."""
    return datetime.now(UTC).timestamp()


class Endpoints:
    def __init__(self, lease: Lease) -> None:
        self._lease = lease
        self.flows: dict[sql.Id, Flow] = {}
        self.scheduler, self.stops = Scheduler(), StopWatch()
        # Those whose limits have changed, or may have.
        self.outdated: set[sql.Id] = set()
        # These were marked after the heads began to be read, so that read may lack their work.
        self.marked_during_read: set[sql.Id] = set()

    def read_limits(self, for_rows: Collection[Queued] = ()) -> list[Queued]:
        """Read those that are outdated or new to us. Returns the rows whose endpoints exist."""
        moment = now()
        for row in for_rows:
            flow = self.flows.get(row.endpoint_id)
            if flow is None or (not flow.marks and flow.held_back(moment)):
                self.outdated.add(row.endpoint_id)
        for limits in sql.fetch_by_index("dispatch/limits", Limits, list(map(_Id, self.outdated))):
            if flow := self.flows.get(limits.id):
                flow.learn(limits)
                self.review(flow)
            else:
                self.flows[limits.id] = Flow(limits)
        self.outdated.clear()
        return [row for row in for_rows if row.endpoint_id in self.flows]

    def recheck_held_back(self) -> None:
        """A verify, a new URL or the end of an outage can end a wait, and changes no delivery."""
        moment = now()
        self.outdated.update(id for id, f in self.flows.items() if f.marks and f.held_back(moment))

    def mark(self, row: Queued) -> None:
        if self._is_ours(row.endpoint_id) and self._is_open(row.priority):
            self.marked_during_read.add(row.endpoint_id)
            self.scheduler.mark(self.flows[row.endpoint_id], row, now())

    def is_marked(self, row: Queued) -> bool:
        """Whether catching up would come to this row, or has no need to."""
        flow = self.flows[row.endpoint_id]
        if not self._is_open(row.priority) or not flow.limits.active:
            return True
        return row.priority in flow.marks and flow.marks[row.priority] <= row.place

    def drop_closed_marks(self) -> None:
        """Drop the marks of endpoints that we no longer own, and of queues that a stop holds."""
        for id, flow in self.flows.items():
            if closed := [p for p in flow.marks if not (self._is_ours(id) and self._is_open(p))]:
                for priority in closed:
                    del flow.marks[priority]
                self.review(flow)

    def mark_afresh(self, heads: Iterable[Queued], in_use: Collection[sql.Id]) -> None:
        """Replace the marks that are older than these heads, and drop long-idle endpoints."""
        since, kept = now() - FORGET_SECONDS, self.marked_during_read.union(in_use)
        self.flows = {id: f for id, f in self.flows.items() if id in kept or f.started_at > since}
        self.scheduler = Scheduler()
        for id, flow in self.flows.items():
            if id in self.marked_during_read:
                self.review(flow)
            else:
                flow.marks.clear()
        for head in heads:
            self.mark(head)

    def start(self, flow: Flow, *, fresh: bool) -> None:
        flow.start(now(), fresh=fresh)
        if flow.marks:
            self.review(flow)

    def finish(self, endpoint_id: sql.Id, exchange: Exchange) -> None:
        (flow := self.flows[endpoint_id]).finish(exchange)
        if flow.marks:
            self.review(flow)

    def review(self, flow: Flow) -> None:
        self.scheduler.review(flow, now())

    def _is_ours(self, endpoint_id: sql.Id) -> bool:
        return shards.of(endpoint_id) in self._lease.shards

    def _is_open(self, priority: int) -> bool:
        """Whether such a queue is caught up on."""
        return priority != Delivery.Priority.BLOCKED and priority not in self.stops.in_force
