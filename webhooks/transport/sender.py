"""The thread that serves the sockets. Nothing in it waits on a database, a broker or DNS."""

import logging
import math
import socket
import threading
import time
from collections import deque
from collections.abc import Sequence
from contextlib import closing, suppress
from datetime import UTC, datetime

import msgspec
import pycurl

from webhooks.contract.addresses import Address
from webhooks.contract.outcomes import ATTEMPT_SECONDS, Outcome
from webhooks.transport import connection_pool, diagnosis
from webhooks.transport.connection_pool import ConnectionPool
from webhooks.transport.doubts import Doubts
from webhooks.transport.exchange import Exchange, Request
from webhooks.transport.free_memory import FreeMemory
from webhooks.transport.proxy_check import ProxyCheck
from webhooks.transport.resolver import PATIENCE_SECONDS, Resolver
from webhooks.transport.transfer import Transfer

# How many requests are started between two polls of the sockets.
STARTS = 64
# If the thread was held up for this long, a request that got no answer may have failed because of
# us.
STALL_SECONDS = 1.0
# While requests are open, the thread wakes this often to check on look-ups, the proxy and itself.
REVIEW_SECONDS = 0.1
# Up to this many of libcurl's handles are kept for later requests.
SPARE_HANDLES = 512
# A fault that lasts must not make the thread spin, or flood the log.
RESTART_SECONDS = 0.5

_FAILED = diagnosis.interrupted("The sender failed.")

logger = logging.getLogger(__name__)


class _Started(msgspec.Struct, eq=False):
    request: Request
    at: datetime
    clock: float


class Sender:
    """Keeps up to `connections` open, in use or idle. Callers must stay below that.

    Until it is closed, it calls each request's `done` exactly once. A fault that one request causes
    interrupts only that request. Any other fault interrupts them all, and the thread starts afresh.
    """

    def __init__(self, connections: int, transfer_class: type[Transfer] = Transfer) -> None:
        self._connections, self._transfer_class = connections, transfer_class
        self._inbox: deque[Request] = deque()
        self._unfinished: set[_Started] = set()
        self._unresolved: dict[str, deque[_Started]] = {}
        self._active: dict[pycurl.Curl, tuple[Transfer, _Started]] = {}
        self._spare: list[Transfer] = []
        self._doubts, self._free_memory = Doubts(), FreeMemory()
        self._pass_began = self._stalled = self._next_review = -math.inf
        # When every connection will have been idle for too long, unless another request comes.
        self._all_idle_at = math.inf
        self._closing = False
        self._wake_writer, self._wake_reader = socket.socketpair()
        self._wake_writer.setblocking(False)
        self._thread = threading.Thread(target=self._run, name="sender", daemon=True)
        self._thread.start()

    @property
    def waiting(self) -> int:
        """How many requests have yet to be started."""
        return len(self._inbox)

    def send(self, requests: Sequence[Request]) -> None:
        if requests:
            self._inbox.extend(requests)
            self._wake()

    def close(self) -> None:
        """Drop every connection, and whatever is in flight."""
        self._closing = True
        self._wake()
        self._thread.join()
        self._wake_writer.close()
        self._wake_reader.close()

    def _wake(self) -> None:
        with suppress(OSError):  # If the socket is full, the thread is about to wake anyway.
            self._wake_writer.send(b"!")

    def _run(self) -> None:
        while not self._closing:
            try:
                self._serve()
            except Exception:
                logger.critical("The sender failed, and starts afresh", exc_info=True)
                self._interrupt_all()
                time.sleep(RESTART_SECONDS)

    def _serve(self) -> None:
        self._resolver, self._proxy_check = Resolver(self._wake), ProxyCheck()
        self._pool = ConnectionPool(self._connections, self._wake_reader)
        with closing(self._pool), closing(self._resolver):
            while not self._closing:
                self._wait()
                self._collect()
                if answered := self._resolver.take_answered():
                    self._start_resolved(answered)
                if self._inbox:
                    self._start_new()
                if self._pool.run_due():
                    self._collect()
                if time.monotonic() >= self._next_review:
                    self._review()

    def _wait(self) -> None:
        """Serve the sockets. With no request open, sleep until woken or the connections are old."""
        now = self._pass_began = self._clock()
        if self._inbox:
            self._pool.serve(0)
        elif self._unfinished:
            self._pool.serve(self._next_review - now)
        elif now < self._all_idle_at:
            self._pool.serve(self._all_idle_at - now)
        else:
            self._release_idle()

    def _review(self) -> None:
        self._next_review = time.monotonic() + REVIEW_SECONDS
        self._start_resolved(list(self._unresolved))
        self._check_proxy()

    def _release_idle(self) -> None:
        self._all_idle_at = math.inf
        self._pool.close_idle()
        while self._spare:
            self._spare.pop().curl.close()
        self._free_memory.give_back()

    def _interrupt_all(self) -> None:
        self._unresolved.clear()
        self._active.clear()
        self._spare.clear()
        self._take(len(self._inbox))
        for started in list(self._unfinished):
            self._fail(started, _FAILED)

    def _clock(self) -> float:
        """Return the time, and note if the thread has been held up since it last polled the
        sockets.
        """
        now = time.monotonic()
        if now - self._pass_began > STALL_SECONDS:
            self._pass_began = self._stalled = now
        return now

    def _take(self, most: int) -> list[_Started]:
        taken = [
            _Started(self._inbox.popleft(), datetime.now(UTC), self._clock())
            for _ in range(min(len(self._inbox), most))
        ]
        self._unfinished.update(taken)
        return taken

    def _start_new(self) -> None:
        for started in self._take(STARTS):
            target = started.request.target
            found = (target.literal,) if target.literal else self._resolver.addresses(target.host)
            if found is None:
                self._unresolved.setdefault(target.host, deque()).append(started)
            else:
                self._connect(started, found, waited=0)

    def _start_resolved(self, hosts: list[str]) -> None:
        for host in hosts:
            if not (queue := self._unresolved.get(host)):
                continue
            found, now = self._resolver.addresses(host), self._clock()
            while queue and found is not None:
                self._connect(queue[0], found, waited=now - queue.popleft().clock)
            while queue and now - queue[0].clock >= ATTEMPT_SECONDS:
                self._fail_look_up(queue.popleft())
            if not queue:
                del self._unresolved[host]

    def _connect(self, started: _Started, found: Sequence[Address], waited: float) -> None:
        target = started.request.target
        permitted = target.permitted(found)
        if not started.request.may_start():
            self._fail(
                started, diagnosis.interrupted("A stop covers it, or its dispatcher is stalled.")
            )
        elif not found:
            self._fail_look_up(started)
        elif not permitted:
            self._fail(started, diagnosis.blocked(target))
        elif waited >= ATTEMPT_SECONDS / 2:
            # With so little time left it could arrive and still time out, and so be sent twice.
            self._fail(started, diagnosis.interrupted("Its look-up took half of its time."))
        else:
            try:
                transfer = self._spare.pop() if self._spare else self._transfer_class(self._doubts)
                if target.tls_1_2_ends_at and target.allows_tls_1_2(started.at):
                    transfer.allow_tls_1_2()
                    transfer.use_caches(self._pool.separate_caches(target.cache_key))
                else:
                    transfer.use_caches(self._pool.caches(target.cache_key))
                transfer.prepare(started.request, permitted, started.at, waited)
            except Exception:
                logger.exception("A request could not be prepared")
                self._fail(started, _FAILED)
            else:
                self._active[transfer.curl] = transfer, started
                self._pool.start(transfer.curl)

    def _check_proxy(self) -> None:
        if self._active:
            _, oldest = next(iter(self._active.values()))
            if oldest.request.target.proxy:
                self._proxy_check.run_if_due(oldest.request.target, oldest.clock)

    def _collect(self) -> None:
        for handle, code, detail in self._pool.take_ended():
            transfer, started = self._active[handle]
            if code and transfer.prepare_to_run_again():
                self._pool.start(handle)
                continue
            del self._active[handle]
            try:
                exchange = transfer.result(code, detail)
            except Exception:
                logger.exception("An answer could not be read")
                self._fail(started, _FAILED)
            else:
                self._finish(started, exchange)
            if transfer.opened_connection:
                self._free_memory.note_new_connection()
            # The extra second allows for libcurl, which looks for idle connections once a second.
            self._all_idle_at = time.monotonic() + connection_pool.IDLE_SECONDS + 1
            if transfer.reusable and len(self._spare) < SPARE_HANDLES:
                self._spare.append(transfer)
            else:
                handle.close()

    def _fail_look_up(self, started: _Started) -> None:
        target, now = started.request.target, datetime.now(UTC)
        outcome, error = self._resolver.diagnose(target.host)
        exchange = Exchange(outcome, target.url, started.at, now, error=error)
        if outcome is Outcome.INTERRUPTED:
            # It shows that we tried, so that a dead resolver is noticed as an outage of ours.
            exchange.dns_ms = exchange.seconds * 1000
        self._finish(started, exchange)

    def _fail(self, started: _Started, why: diagnosis.Diagnosis) -> None:
        url = started.request.target.url
        self._finish(started, Exchange(why[0], url, started.at, datetime.now(UTC), error=why[1]))

    def _finish(self, started: _Started, exchange: Exchange) -> None:
        if exchange.status_code is None and self._clock() >= self._stalled > started.clock:
            exchange.outcome, exchange.error = diagnosis.interrupted("This process stalled.")
        elif exchange.outcome is Outcome.TIMEOUT:
            if self._proxy_check.failed_since(started.clock):
                exchange.outcome, exchange.error = diagnosis.frozen_proxy()
            elif (exchange.dns_ms or 0) >= PATIENCE_SECONDS * 1000:
                # The addresses are known by now, so the next try has all of its time.
                exchange.outcome, exchange.error = diagnosis.late_addresses()
        self._unfinished.remove(started)
        try:
            started.request.done(exchange)
        except Exception:
            logger.exception("A request's caller failed on its answer")
