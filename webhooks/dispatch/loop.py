"""The dispatcher's loop.

    commit -> wake-up -> read what was committed since the last look -> send -> record in batches

Work is of two classes. A *fresh* delivery has just been committed, and goes out at once if its
endpoint has room. Anything else, retries included, leaves only a mark on its endpoint, and is
*caught up* on later from the endpoint's own queue. Each pass does the first and then the second.
A delivery that a stop covers is set aside instead: see `deliveries.stops`.
"""

import logging
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime

from django import db

from webhooks.contract import shards
from webhooks.deliveries.heads import Queued
from webhooks.dispatch import endpoints, head_reader, queues
from webhooks.dispatch.commits import Commits
from webhooks.dispatch.lease import Lease
from webhooks.dispatch.recorder import Recorder
from webhooks.dispatch.sending import Sending
from webhooks.models import Delivery, Tally
from webhooks.reporting.tallies import Tallies

# How often the lease is renewed. The loop then also looks, in case a wake-up was lost.
TICK_SECONDS = 1.0
# The most deliveries that one pass catches up on, and so the most that a fresh one waits behind.
BATCH = 256
# After a pass that found fewer, room gathers for this long, so that one read serves many requests.
CATCH_UP_SECONDS = 0.025
# How long the loop waits before it tries a database that has failed.
RETRY_SECONDS = 0.5

logger = logging.getLogger(__name__)


class Loop:
    """Outlives each run, and so do its connections. Only one thread may run it at a time."""

    def __init__(
        self,
        recording: Executor | None = None,
        each_tick: Callable[[], object] = tuple,
        read_heads: head_reader.StartRead = head_reader.on_a_thread,
    ) -> None:
        self._each_tick = each_tick
        self._nudged = threading.Event()
        self.lease = Lease()
        self._commits = Commits(held=())
        self._heads = head_reader.HeadReader(read_heads, self._nudged.set)
        self._endpoints = endpoints.Endpoints(self.lease)
        self._recorder = Recorder(recording or ThreadPoolExecutor(1, "recorder"), self._nudged.set)
        self._sending = Sending(self._endpoints, self.lease, self._recorder, self._nudged.set)
        # These two are on the monotonic clock.
        self.next_tick = self._next_catch_up = -math.inf
        self._woken = self._stopping = self._failing = False

    def run(self, linger: float = 0) -> datetime | None:
        """Work until nothing is in flight or due within `linger` seconds. Say when more is due."""
        self._woken = True
        while self._sending.flights or not self._stopping:
            self._nudged.clear()
            failed = not self._try_pass()
            now = endpoints.now()
            due = now + TICK_SECONDS if failed else self._endpoints.scheduler.next_due(now)
            idle = due > now + linger and not self._heads.busy
            if not self._sending.flights and (failed or idle):
                return None if due == math.inf else datetime.fromtimestamp(due, UTC)
            catch_up = max(time.monotonic() + due - now, self._next_catch_up)
            until = min(self.next_tick, self._recorder.next_step, self._next_stops_read, catch_up)
            if not self._sending.answers:
                self._nudged.wait(until - time.monotonic())
        with suppress(db.Error):  # The lease then runs out instead.
            self.lease.give_up()
        return None

    def wake(self) -> None:
        """Something has been committed. Any thread may call this."""
        self._woken = True
        self._nudged.set()

    def stop(self) -> None:
        """Start no more. Once what is in flight has been recorded, a run gives up the lease."""
        self._stopping = True
        self._nudged.set()

    def close(self) -> None:
        self.stop()
        self.run()
        self._sending.sender.close()

    @property
    def _next_stops_read(self) -> float:
        """Only requests that have yet to start need fresher news than each tick brings."""
        return self._endpoints.stops.next_read if self._sending.flights else math.inf

    def _try_pass(self) -> bool:
        try:
            self._pass()
            self._failing = False
        except Exception as error:
            # The answers stay in memory, and are recorded as soon as the database is back.
            if not self._failing:
                away = isinstance(error, db.OperationalError | db.InterfaceError)
                logger.error("Dispatch waits for the database", exc_info=not away)
            self._failing, self.next_tick = True, -math.inf
            # What the last look found is lost, and this may be another server.
            self._commits = Commits(self.lease.shards)
            db.connection.close()
            time.sleep(RETRY_SECONDS)
        return not self._failing

    def _pass(self) -> None:
        if time.monotonic() >= self.next_tick:
            self._tick()
        elif time.monotonic() >= self._next_stops_read:
            self._read_stops()
        if self._sending.collect():
            self._woken = True
        self._endpoints.read_limits()
        if self._woken and not self._stopping:
            self._woken = False
            self._send_fresh()
        if not self._stopping:
            self._read_heads()
        if time.monotonic() >= self._next_catch_up:
            self._catch_up()

    def _tick(self) -> None:
        self.next_tick, self._woken = time.monotonic() + TICK_SECONDS, True
        lease, usage = self.lease, self._sending.usage
        before, unbroken = lease.shards, lease.covers(lease.token)
        busy = {shards.of(flight.row.endpoint_id) for flight in self._sending.flights.values()}
        lease.renew(busy, usage.hosts)
        if lease.shards != before or not unbroken:
            self._commits = Commits(lease.shards)
        usage.host_shares, usage.usual_share = lease.host_shares, len(lease.shards) / shards.SHARDS
        self._read_stops()
        self._endpoints.recheck_held_back()
        self._sending.targets.forget_old()
        self._recorder.tick()
        self._each_tick()

    def _read_stops(self) -> None:
        if self._endpoints.stops.read():
            # Other queues are open now. A first look is followed by a read of their heads.
            self._commits, self._woken = Commits(self.lease.shards), True

    def _send_fresh(self) -> None:
        rows, complete = self._commits.look()
        if not complete:
            self._heads.needed = True
            self._endpoints.drop_closed_marks()
        fresh = []
        for row in self._sending.not_in_flight(self._endpoints.read_limits(rows)):
            probing = self._endpoints.flows[row.endpoint_id].limits.probing
            if row.priority == Delivery.Priority.NEW and not probing:
                fresh.append(row)
            else:
                self._endpoints.mark(row)
        self._sending.start(fresh, fresh=True)

    def _read_heads(self) -> None:
        if self._heads.due:
            self._endpoints.marked_during_read.clear()
            self._heads.start(self.lease.shards)
        if (rows := self._heads.collect()) is None:
            return
        rows = self._endpoints.read_limits(rows)
        if self._heads.is_audit:
            # A head may have been sent during the read, so each is checked again before it counts.
            current = queues.by_ids({row.id for row in rows if self._is_unannounced(row)})
            _report_unannounced([row for row in current if self._is_unannounced(row)])
        in_flight = (flight.row for flight in self._sending.flights.values())
        self._endpoints.mark_afresh(rows, {row.endpoint_id for row in (*rows, *in_flight)})

    def _is_unannounced(self, row: Queued) -> bool:
        known = row.id in self._sending.flights or self._endpoints.is_marked(row)
        return not known and self._commits.has_passed(row)

    def _catch_up(self) -> None:
        now, sending = endpoints.now(), self._sending
        if self._endpoints.scheduler.next_due(now) > now:
            return
        behind = sending.sender.waiting > BATCH // 4 or sending.unsent >= BATCH
        most = 0 if self._stopping or behind else BATCH
        chosen = self._endpoints.scheduler.choose(sending.usage, now, most)
        if chosen.total() < BATCH:
            self._next_catch_up = time.monotonic() + CATCH_UP_SECONDS
        sending.start(queues.take(chosen, now), fresh=False)
        for flow in chosen:
            if flow.limits.probing:
                # If it had nothing to probe with, it waits for its next turn all the same.
                flow.started_at = now
            self._endpoints.review(flow)


def _report_unannounced(rows: list[Queued]) -> None:
    if rows:
        logger.warning("The audit found %d queues whose work had not been announced", len(rows))
        tallies = Tallies()
        tallies.add(Tally.Metric.UNANNOUNCED, count=len(rows))
        tallies.save()
