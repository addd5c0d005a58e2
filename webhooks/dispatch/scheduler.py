"""Deciding which endpoints catch up next. It is pure: no database, and a clock that is a number.

A delivery that cannot go at once leaves only a mark on its endpoint. An endpoint with a mark waits
for its time, or for an answer that gives it room. Then merchants take turns, one request at a time,
and so do each merchant's endpoints.
"""

import heapq
import math
from collections import Counter, deque

from webhooks import sql
from webhooks.deliveries.heads import Queued
from webhooks.dispatch.flow_control import Flow
from webhooks.dispatch.slots import Charge, Usage


class Scheduler:
    def __init__(self) -> None:
        # The merchants that have work and room, and their endpoints, in the order of their turns.
        self._turns: dict[str, dict[Flow, None]] = {}
        # When each of the others will have. The heap also keeps times that no longer apply.
        self._ready_at: dict[Flow, float] = {}
        self._timers: list[tuple[float, sql.Id, Flow]] = []

    def mark(self, flow: Flow, row: Queued, now: float) -> None:
        flow.marks[row.priority] = min(row.place, flow.marks.get(row.priority, row.place))
        self.review(flow, now)

    def review(self, flow: Flow, now: float) -> None:
        """Call it whenever the endpoint's marks, limits or room may have changed."""
        merchant_id, at = flow.limits.merchant_id, flow.ready_at(now)
        if at <= now:
            self._turns.setdefault(merchant_id, {})[flow] = None
        elif (flows := self._turns.get(merchant_id)) is not None:
            flows.pop(flow, None)
            if not flows:
                del self._turns[merchant_id]
        if not now < at < math.inf:
            self._ready_at.pop(flow, None)
        elif self._ready_at.get(flow) != at:
            self._ready_at[flow] = at
            heapq.heappush(self._timers, (at, flow.limits.id, flow))

    def next_due(self, now: float) -> float:
        """When some endpoint will next have work and room."""
        while self._timers:
            at, _, flow = self._timers[0]
            current = self._ready_at.get(flow) == at
            if current and at > now:
                return now if self._turns else at
            heapq.heappop(self._timers)
            if current:
                del self._ready_at[flow]
                self.review(flow, now)
        return now if self._turns else math.inf

    def choose(self, usage: Usage, now: float, most: int) -> Counter[Flow]:
        """How many requests each endpoint gets now. Those that get any go to the back."""
        self.next_due(now)
        usage, chosen, merchants = usage.copy(), Counter[Flow](), deque(self._turns)
        while merchants and most > 0:
            flows = self._turns[merchant_id := merchants.popleft()]
            for flow in flows:
                charge = Charge.of(flow, fresh=False)
                if usage.allows(charge) and chosen[flow] < flow.room(now, fresh=False):
                    usage.add(charge)
                    chosen[flow] += 1
                    most -= 1
                    flows[flow] = flows.pop(flow)
                    self._turns[merchant_id] = self._turns.pop(merchant_id)
                    merchants.append(merchant_id)
                    break
        return chosen
