"""The deliveries in flight: starting those that may go, and handing their answers to the recorder.

Nothing in the database says that a delivery is in flight. Its endpoint has one dispatcher, which
remembers it here until its answer has been committed. After a crash it is simply still pending.
"""

import sys
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from functools import partial

from msgspec.structs import replace

from webhooks import sql
from webhooks.contract.outcomes import Outcome
from webhooks.deliveries import ordering
from webhooks.deliveries.heads import Queued
from webhooks.dispatch import loading, recording
from webhooks.dispatch.endpoints import Endpoints
from webhooks.dispatch.flight import Flight
from webhooks.dispatch.lease import Lease
from webhooks.dispatch.recorder import Recorder
from webhooks.dispatch.slots import SLOT_BYTES, SLOTS, Charge, Usage
from webhooks.dispatch.target_cache import TargetCache
from webhooks.transport.authorizing import AuthorizingSender
from webhooks.transport.exchange import Exchange, Request, Target

# More than the slots, so that no request waits for one.
CONNECTIONS = SLOTS + 256
# While more requests than this wait for the sender's thread, endpoints with `children` add none.
# One can double a dispatcher's work, and the merchants' own requests would queue behind that.
SENDER_IS_BEHIND = 128


class Sending:
    def __init__(
        self,
        endpoints: Endpoints,
        lease: Lease,
        recorder: Recorder,
        on_answer: Callable[[], object],
    ) -> None:
        self._endpoints, self._lease, self._recorder = endpoints, lease, recorder
        self._on_answer = on_answer
        self.flights: dict[sql.Id, Flight] = {}
        # How many of them are to be put aside, with no request.
        self.unsent = 0
        self.usage, self.targets = Usage(), TargetCache()
        self.sender = AuthorizingSender(CONNECTIONS)
        self.answers: deque[tuple[Flight, Exchange]] = deque()

    def start(self, rows: Iterable[Queued], *, fresh: bool) -> None:
        """Send these deliveries. Each that cannot go now leaves a mark on its endpoint."""
        rows = self._with_room(self.not_in_flight(rows), fresh=fresh)
        flows = self._endpoints.flows
        revisions = {row.endpoint_id: flows[row.endpoint_id].limits.revision for row in rows}
        targets = self.targets.current(revisions)
        for id in revisions.keys() - targets.keys():
            flows[id].rest(time.time() + recording.INTERRUPTION_WAIT.total_seconds())
        loaded_at = time.monotonic()
        flights = self._load([row for row in rows if row.endpoint_id in targets])
        early = self._out_of_turn(flights)
        leaving = []
        for row in rows:
            flight = flights.get(row.id)
            if flight and (flight.stopped or row.id in early or flight.delivery.unwanted):
                self.flights[row.id] = flight
                self.unsent += 1
                self._recorder.add(flight, at_once=not (fresh and flight.stopped))
            elif flight and self._admit(flight, fresh=fresh):
                leaving.append(flight)
            else:
                self._endpoints.mark(row)
        self._send(leaving, targets, loaded_at)

    def not_in_flight(self, rows: Iterable[Queued]) -> list[Queued]:
        others = []
        for row in rows:
            if (flight := self.flights.get(row.id)) is None:
                others.append(row)
            elif row.stamp != flight.row.stamp:
                flight.moved_to = row
        return others

    def collect(self) -> bool:
        """Take in the answers, and forget those that have been recorded.

        Returns whether recording them may have made a delivery due.
        """
        for _ in range(len(self.answers)):
            flight, exchange = self.answers.popleft()
            flight.exchange = exchange
            if flight.charge:
                self.usage.note_answered(flight.charge)
            self._endpoints.finish(flight.row.endpoint_id, exchange)
            self._recorder.add(flight, at_once=flight.followed)
        recorded = self._recorder.step()
        for flight in recorded:
            self._forget(flight)
        return any(each.followed or not recording.succeeded(each) for each in recorded)

    def _with_room(self, rows: list[Queued], *, fresh: bool) -> list[Queued]:
        """Those that are due at an endpoint with room, with their merchants taking turns."""
        now, chosen = datetime.now(UTC), list[tuple[int, int, Queued]]()
        at_endpoint, of_merchant = Counter[sql.Id](), Counter[str]()
        behind = self.sender.waiting > SENDER_IS_BEHIND
        for row in rows:
            flow = self._endpoints.flows[row.endpoint_id]
            room = flow.room(now.timestamp(), fresh=fresh) - at_endpoint[row.endpoint_id]
            if room <= 0 or row.due_at > now or (behind and flow.limits.children):
                self._endpoints.mark(row)
                continue
            at_endpoint[row.endpoint_id] += 1
            of_merchant[flow.limits.merchant_id] += 1
            chosen.append((of_merchant[flow.limits.merchant_id], len(chosen), row))
        return [row for *_, row in sorted(chosen)]

    def _load(self, rows: list[Queued]) -> dict[sql.Id, Flight]:
        """Those that are still pending, at an endpoint that is still as we know it."""
        loaded, flights = self._read(rows, below=SLOT_BYTES), {}
        for row in rows:
            limits = self._endpoints.flows[row.endpoint_id].limits
            if (delivery := loaded.get(row.id)) is None:
                continue
            if (delivery.revision, delivery.paused) != (limits.revision, limits.paused):
                self._endpoints.outdated.add(row.endpoint_id)
                continue
            flights[row.id] = flight = Flight(row, delivery, self._lease.token)
            flight.waited_in_pause = limits.paused or (
                limits.resumed_at is not None and delivery.created_at < limits.resumed_at
            )
        return flights

    def _read(self, rows: list[Queued], *, below: int) -> dict[sql.Id, loading.Loaded]:
        return loading.load(rows, below=below, on_missing_key=self.targets.keys.cannot_decrypt)

    def _out_of_turn(self, flights: dict[sql.Id, Flight]) -> set[sql.Id]:
        """Those that have to wait for an earlier event. It also notes which are waited for."""
        keys = {
            id: (flight.row.endpoint_id, flight.delivery.order_key)
            for id, flight in flights.items()
            if flight.delivery.order_key
            and self._endpoints.flows[flight.row.endpoint_id].limits.ordered
        }
        lines = ordering.lines(keys.values())
        for line in lines:
            if line.first and (first := flights.get(line.first) or self.flights.get(line.first)):
                first.followed = line.first != line.last
        return keys.keys() - {line.first for line in lines}

    def _admit(self, flight: Flight, *, fresh: bool) -> bool:
        flow = self._endpoints.flows[flight.row.endpoint_id]
        charge = Charge.of(flow, fresh=fresh, body_bytes=flight.delivery.size or 0)
        if not self.usage.allows(charge):
            return False
        flight.charge, self.flights[flight.row.id] = charge, flight
        self.usage.add(charge)
        self._endpoints.start(flow, fresh=fresh)
        return True

    def _send(self, flights: list[Flight], targets: dict[sql.Id, Target], loaded_at: float) -> None:
        # A large body is read only now that it has its slots, which bound our memory.
        large = {each.row.id: each for each in flights if each.delivery.body is None}
        try:
            rows = [each.row for each in large.values()]
            for id, whole in self._read(rows, below=sys.maxsize).items():
                large[id].delivery.body = whole.body
        finally:
            # Each has taken its slots, so each must get an answer even if that read failed.
            requests = []
            for flight in flights:
                done = partial(self._answer, flight)
                may_start = partial(self._may_start, flight, loaded_at)
                if message := flight.delivery.take_message():
                    requests.append(
                        Request(targets[flight.row.endpoint_id], message, done, may_start)
                    )
                else:
                    now, error = datetime.now(UTC), "Its body could not be read."
                    done(Exchange(Outcome.INTERRUPTED, "", now, now, error=error))
            if requests:
                self.sender.send(requests)

    def _may_start(self, flight: Flight, loaded_at: float) -> bool:
        """The sender's thread calls this."""
        delivery, stops = flight.delivery, self._endpoints.stops
        clear = stops.allows(delivery.type, delivery.merchant_id, loaded_at)
        return clear and self._lease.covers(flight.token)

    def _answer(self, flight: Flight, exchange: Exchange) -> None:
        """The sender's thread calls this."""
        self.answers.append((flight, exchange))
        flow = self._endpoints.flows[flight.row.endpoint_id]
        # An answer that nothing waits for wakes the loop only to begin a batch.
        if flight.followed or flow.marks or not self._recorder.gathering:
            self._on_answer()

    def _forget(self, flight: Flight) -> None:
        row = self.flights.pop(flight.row.id).row
        if flight.charge:
            self.usage.note_recorded(flight.charge)
        else:
            self.unsent -= 1
        if flight.stopped:
            self._look_again(flight)
        if recording.succeeded(flight):
            if self._endpoints.flows[row.endpoint_id].limits.probing:
                self._endpoints.outdated.add(row.endpoint_id)
            return
        self._endpoints.outdated.add(row.endpoint_id)
        # Under a lost lease a failure is not recorded, so its row is still where it was.
        if flight.moved_to or flight.token is not self._lease.token:
            self._endpoints.mark(flight.moved_to or row)

    def _look_again(self, stopped: Flight) -> None:
        """Its row may have been passed over, or its stop lifted. So it can be in either queue."""
        row, flow = stopped.row, self._endpoints.flows[stopped.row.endpoint_id]
        if flow.limits.probing:
            # No request was made, so the endpoint keeps its turn.
            flow.started_at, flow.probe_was_stopped = 0.0, True
        self._endpoints.mark(row)
        self._endpoints.mark(replace(row, priority=stopped.delivery.stop_priority))
