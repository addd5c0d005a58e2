"""The thread that serves the sockets. Nothing in it waits on a database, a broker or DNS."""

import logging
import math
import os
import selectors
import socket
import threading
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

import msgspec
import pycurl

from webhooks.contract.addresses import Address
from webhooks.contract.outcomes import ATTEMPT_SECONDS, Outcome
from webhooks.dispatch import diagnosis
from webhooks.dispatch.exchange import Exchange, Request
from webhooks.dispatch.resolver import Resolver
from webhooks.dispatch.transfer import Transfer

# Started in one pass, which these keep short. Those that give way often need a handshake. They
# never stop altogether, because they hold slots that their endpoint's new events need.
STARTS = 64
STARTS_GIVING_WAY, STARTS_WITH_NOTHING_ELSE = 2, 16
# After a pass this long, a request that got no answer may have failed because of us.
STALL_SECONDS = 1.0
LONGEST_WAIT_SECONDS = 0.1
SPARE_HANDLES = 512

_EVENTS = {
    pycurl.POLL_IN: selectors.EVENT_READ,
    pycurl.POLL_OUT: selectors.EVENT_WRITE,
    pycurl.POLL_INOUT: selectors.EVENT_READ | selectors.EVENT_WRITE,
}

logger = logging.getLogger(__name__)


class _Started(msgspec.Struct):
    request: Request
    at: datetime
    clock: float


class Sender:
    """Keeps up to `connections` open, in use or idle. Callers must stay below that."""

    def __init__(self, connections: int) -> None:
        self._inbox: deque[Request] = deque()
        self._giving_way: deque[Request] = deque()
        self._unresolved: dict[str, deque[_Started]] = {}
        self._active: dict[pycurl.Curl, Transfer] = {}
        self._spare: list[Transfer] = []
        self._resolver = Resolver(self._wake)
        self._timer = math.inf
        self._pass_began = self._stalled = -math.inf
        self._closing = False

        # `CurlMulti.select` is no use here: it skips descriptors above 1023.
        self._selector = selectors.DefaultSelector()
        self._bell, self._ear = socket.socketpair()
        self._bell.setblocking(False)
        self._selector.register(self._ear, selectors.EVENT_READ)
        self._multi = pycurl.CurlMulti()
        self._multi.setopt(pycurl.M_MAXCONNECTS, connections)
        self._multi.setopt(pycurl.M_MAX_TOTAL_CONNECTIONS, connections)
        self._multi.setopt(pycurl.M_SOCKETFUNCTION, self._watch)
        self._multi.setopt(pycurl.M_TIMERFUNCTION, self._set_timer)
        self._thread = threading.Thread(target=self._run, name="sender", daemon=True)
        self._thread.start()

    @property
    def waiting(self) -> int:
        """How many requests have yet to be started."""
        return len(self._inbox) + len(self._giving_way)

    @property
    def behind(self) -> bool:
        """Whether even new events are waiting to be started."""
        return bool(self._inbox)

    def send(self, requests: Sequence[Request]) -> None:
        self._inbox.extend([request for request in requests if not request.gives_way])
        self._giving_way.extend([request for request in requests if request.gives_way])
        self._wake()

    def close(self) -> None:
        """Drop every connection, and whatever is in flight."""
        self._closing = True
        self._wake()
        self._thread.join()
        for resource in (self._multi, self._selector, self._bell, self._ear):
            resource.close()

    def _wake(self) -> None:
        with suppress(OSError):  # It is full, so it has been rung.
            self._bell.send(b"!")

    def _run(self) -> None:
        try:
            while not self._closing:
                self._serve_sockets()
                self._collect()
                self._start_resolved()
                self._start_new()
        except Exception:
            # A process that lives on without this thread would look healthy and send nothing.
            logger.critical("The sender failed", exc_info=True)
            os._exit(1)

    def _serve_sockets(self) -> None:
        busy = self._active or self._unresolved
        wait = min(self._timer - self._clock(), LONGEST_WAIT_SECONDS if busy else 60)
        self._pass_began = time.monotonic()
        for key, events in self._selector.select(0 if self.waiting else wait):
            if key.fileobj is self._ear:
                self._ear.recv(4096)
            else:
                readable = pycurl.CSELECT_IN if events & selectors.EVENT_READ else 0
                writable = pycurl.CSELECT_OUT if events & selectors.EVENT_WRITE else 0
                self._multi.socket_action(key.fd, readable | writable)
        if self._timer <= self._clock():
            self._timer = math.inf
            self._multi.socket_action(pycurl.SOCKET_TIMEOUT, 0)

    def _clock(self) -> float:
        """The time, noting whether this pass has taken too long."""
        now = time.monotonic()
        if now - self._pass_began > STALL_SECONDS:
            self._pass_began = self._stalled = now
        return now

    def _start_new(self) -> None:
        others = STARTS_GIVING_WAY if self._inbox else STARTS_WITH_NOTHING_ELSE
        for request in [*_take(self._inbox, STARTS), *_take(self._giving_way, others)]:
            started, target = _Started(request, datetime.now(UTC), self._clock()), request.target
            found = (target.literal,) if target.literal else self._resolver.addresses(target.host)
            if found is None:
                self._unresolved.setdefault(target.host, deque()).append(started)
            else:
                self._connect(started, found, waited=0)

    def _start_resolved(self) -> None:
        for host, queue in list(self._unresolved.items()):
            found, now = self._resolver.addresses(host), self._clock()
            while queue and now - queue[0].clock >= ATTEMPT_SECONDS:
                late = queue.popleft()
                self._fail(late, diagnosis.slow_look_up(late.request.target))
            while queue and found is not None:
                self._connect(queue[0], found, waited=now - queue.popleft().clock)
            if not queue:
                del self._unresolved[host]

    def _connect(self, started: _Started, found: Sequence[Address], waited: float) -> None:
        target = started.request.target
        permitted = target.permitted(found)
        if started.clock > started.request.start_by:
            self._fail(started, diagnosis.interrupted("Its claim had nearly run out."))
        elif not permitted:
            self._fail(
                started, diagnosis.blocked(target) if found else diagnosis.unresolved(target)
            )
        else:
            transfer = self._spare.pop() if self._spare else Transfer()
            transfer.prepare(started.request, permitted, started.at, waited)
            transfer.started = started.clock
            self._active[transfer.curl] = transfer
            self._multi.add_handle(transfer.curl)

    def _fail(self, started: _Started, why: diagnosis.Diagnosis) -> None:
        request = started.request
        exchange = Exchange(why[0], request.target.url, started.at, datetime.now(UTC), error=why[1])
        self._finish(request, exchange, started.clock)

    def _collect(self) -> None:
        _, succeeded, failed = self._multi.info_read()
        for handle, code, detail in [*((done, pycurl.E_OK, "") for done in succeeded), *failed]:
            transfer = self._active[handle]
            self._multi.remove_handle(handle)
            if code and transfer.prepare_to_run_again():
                self._multi.add_handle(handle)
                continue
            request, exchange = transfer.request, transfer.result(code, detail)
            del self._active[handle]
            self._finish(request, exchange, transfer.started)
            if transfer.reusable and len(self._spare) < SPARE_HANDLES:
                self._spare.append(transfer)
            else:
                handle.close()

    def _finish(self, request: Request, exchange: Exchange, started: float) -> None:
        if exchange.status_code is None and self._clock() >= self._stalled > started:
            exchange.outcome, exchange.error = Outcome.INTERRUPTED, "This process stalled."
        request.done(exchange)

    def _watch(self, what: int, descriptor: int, multi: object, data: object) -> None:
        if what not in _EVENTS:
            with suppress(KeyError):
                self._selector.unregister(descriptor)
            return
        try:
            self._selector.register(descriptor, _EVENTS[what])
        except KeyError:
            self._selector.modify(descriptor, _EVENTS[what])

    def _set_timer(self, milliseconds: int) -> None:
        self._timer = math.inf if milliseconds < 0 else time.monotonic() + milliseconds / 1000


def _take(queue: deque[Request], most: int) -> list[Request]:
    return [queue.popleft() for _ in range(min(len(queue), most))]
