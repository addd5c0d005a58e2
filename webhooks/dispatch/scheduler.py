"""Choosing what to send next. `choose` is a pure function: no database, no clock, no side effect.

Work waits in four lines, which take turns by their weights. Within a line, the turn goes to the
merchant that has the fewest slots in use, and then to the next of its endpoints that has room.
Endpoints that do not answer are passed over, and share one short turn after the four.
"""

import heapq
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import Enum
from itertools import chain

import msgspec

from webhooks import sql
from webhooks.dispatch.flow_control import Flow
from webhooks.dispatch.slots import Charge, Usage

# An event that has waited this long for its first attempt is no longer new, but part of a backlog.
# It is longer than one attempt (5 s), so a slot always comes free in time.
NEW_FOR = timedelta(seconds=6)
# A request that needs a new connection costs about this many that do not.
HANDSHAKE_COST = 8
# The weight of all silent endpoints together. Each request to one costs a handshake, so with their
# usual turns a few hundred of them would use up the CPU that the others need.
SILENT_WEIGHT = 1


class Line(Enum):
    """Each has the priority that is stored on its rows, and its weight."""

    NEW = (0, 48)
    RETRY = (1, 8)
    BACKLOG = (2, 4)
    # Stored as new, but kept waiting for longer than `NEW_FOR`, as by a pause or our own downtime.
    OVERDUE = (0, 4)

    # Enum's own is written in Python, and a round hashes a line several times for each delivery.
    __hash__ = object.__hash__

    def __init__(self, priority: int, weight: int) -> None:
        self.priority, self.weight = priority, weight


class Waiting(msgspec.Struct):
    """What one endpoint has in one line."""

    flow: Flow
    # None of it is due earlier than this.
    since: datetime
    # None if it has not been counted.
    count: int | None = None


# The merchants in a line, and their endpoints, both in the order of their turns.
Queue = dict[str, dict[sql.Id, Waiting]]
Lines = Mapping[Line, Queue]
Plan = dict[tuple[sql.Id, Line], int]


def choose(
    lines: Lines,
    silent: Iterable[Flow],
    usage: Usage,
    now: float,
    budget: int,
    *,
    oldest_first: bool,
) -> tuple[Plan, int]:
    """Return how many deliveries to claim from each endpoint and line, and the budget left.

    `silent` has the silent endpoints in the order of their turns, which saves searching the lines.
    `oldest_first` lets retries and backlogs have the first turns at an endpoint that has little
    room, which new events would otherwise always take.
    """
    choice = _Choice(usage.copy(), now)
    order = list(reversed(Line) if oldest_first else Line)
    turns = deque((line.weight, choice.serve(line, lines[line], silent=False)) for line in order)
    theirs = _lines_of((flow for flow in silent if flow.room(now, new=False)), lines)
    shared = chain(*(choice.serve(line, theirs[line], silent=True) for line in order))
    turns.append((SILENT_WEIGHT, shared))
    while turns and budget > 0:
        weight, costs = turn = turns.popleft()
        for _ in range(weight):
            if budget <= 0 or (cost := next(costs, None)) is None:
                break
            budget -= cost
        else:
            turns.append(turn)
    return choice.plan, budget


def _lines_of(silent: Iterable[Flow], lines: Lines) -> Lines:
    """The same lines, with only these silent endpoints in them."""
    theirs: dict[Line, Queue] = {line: {} for line in Line}
    for flow in silent:
        id, merchant_id = flow.limits.id, flow.limits.merchant_id
        joined = {line for line, queue in lines.items() if id in queue.get(merchant_id, ())}
        # Only distinct events count toward a pause. A retry would cost a handshake and add nothing
        # to that count, so the endpoint's untried events go first.
        if Line.NEW in joined or Line.OVERDUE in joined:
            joined.discard(Line.RETRY)
        for line in joined:
            theirs[line].setdefault(merchant_id, {})[id] = lines[line][merchant_id][id]
    return theirs


@dataclass(slots=True)
class _Choice:
    usage: Usage
    now: float
    plan: Plan = field(default_factory=dict)
    granted: dict[Flow, int] = field(default_factory=dict)

    def serve(self, line: Line, queue: Queue, *, silent: bool) -> Iterator[int]:
        """Add one request to the plan at each step, and yield its cost."""
        in_use = self.usage.merchants
        heap: list[tuple[int, int, str, Iterator[int]]] = []
        for place, (merchant_id, endpoints) in enumerate(queue.items()):
            costs = self._serve_merchant(line, endpoints, silent)
            # One that has nothing in use would be at the top of the heap. Serving it at once keeps
            # a round from reading the whole of a long line.
            if merchant_id not in in_use:
                if (cost := next(costs, None)) is None:
                    continue
                yield cost
            heapq.heappush(heap, (in_use[merchant_id], place, merchant_id, costs))
        while heap:
            _, place, merchant_id, costs = heapq.heappop(heap)
            if (cost := next(costs, None)) is not None:
                heapq.heappush(heap, (in_use[merchant_id], place, merchant_id, costs))
                yield cost

    def _serve_merchant(
        self, line: Line, endpoints: dict[sql.Id, Waiting], silent: bool
    ) -> Iterator[int]:
        turns, new = deque(endpoints.items()), line is Line.NEW
        while turns:
            id, waiting = turn = turns.popleft()
            if (flow := waiting.flow).silent != silent:
                continue
            planned = self.plan.get((id, line), 0)
            granted = self.granted.get(flow, 0)
            if granted >= flow.room(self.now, new=new):
                continue
            charge = Charge(flow.limits.merchant_id, flow.host, flow.slots_each, new, flow.slow)
            if self.usage.allows(charge):
                self.usage.add(charge)
                self.plan[id, line], self.granted[flow] = planned + 1, granted + 1
                if planned + 1 != waiting.count:
                    turns.append(turn)
                yield 1 if flow.answered else HANDSHAKE_COST
