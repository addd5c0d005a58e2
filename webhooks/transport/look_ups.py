"""The threads on which names are looked up.

A look-up cannot be cancelled, and one whose name servers are silent holds its thread for 10 s or
more. So that such names cannot take every thread, each kind of name has its own share of them, and
no domain gets more than a few.
"""

import queue
import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from enum import Enum
from typing import Generic, TypeVar

Result = TypeVar("Result")


class Kind(Enum):
    """How a name's last look-up went."""

    NEW = "new"
    ANSWERED = "answered"
    FAILED = "failed"


# How many names of each kind are looked up at once. After a start every name is new, and the slow
# ones are not yet known, so that share is the largest.
THREADS = {Kind.NEW: 160, Kind.ANSWERED: 64, Kind.FAILED: 32}
# Names in one domain have the same name servers, and so are slow together.
THREADS_PER_DOMAIN = 16
# This many idle threads are kept, since starting one costs more than a cached look-up.
SPARE_THREADS = 4


class LookUps(Generic[Result]):
    """Its threads call `look_up`, and then `on_result`. Call `take_results` from one thread."""

    def __init__(self, look_up: Callable[[str], Result], on_result: Callable[[], None]) -> None:
        self._look_up, self._on_result = look_up, on_result
        self._lock = threading.Lock()
        # By kind, and then by domain, in the order of the domains' turns.
        self._waiting: dict[Kind, dict[str, deque[str]]] = {kind: {} for kind in Kind}
        self._in_use: dict[Kind, Counter[str]] = {kind: Counter() for kind in Kind}
        self._running: dict[str, tuple[Kind, float]] = {}
        self._threads = 0
        # None ends the thread that takes it.
        self._jobs: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._results: deque[tuple[str, Result]] = deque()

    def add(self, host: str, kind: Kind) -> None:
        """A host is not added again until its result has been taken."""
        with self._lock:
            self._waiting[kind].setdefault(_domain(host), deque()).append(host)
            self._start_waiting(kind)

    def seconds_running(self, host: str) -> float:
        """0 while it waits for a thread."""
        running = self._running.get(host)
        return time.monotonic() - running[1] if running else 0

    def take_results(self) -> list[tuple[str, Result]]:
        return [self._results.popleft() for _ in range(len(self._results))]

    def close(self) -> None:
        """Each thread ends once its look-up has."""
        with self._lock:
            for waiting in self._waiting.values():
                waiting.clear()
            self._keep_threads(0)

    def _start_waiting(self, kind: Kind) -> None:
        waiting, in_use = self._waiting[kind], self._in_use[kind]
        while in_use.total() < THREADS[kind]:
            domain = next((each for each in waiting if in_use[each] < THREADS_PER_DOMAIN), None)
            if domain is None:
                return
            hosts = waiting.pop(domain)
            host = hosts.popleft()
            if hosts:
                waiting[domain] = hosts
            in_use[domain] += 1
            self._running[host] = kind, time.monotonic()
            if self._threads < len(self._running):
                threading.Thread(target=self._work, name="look-up", daemon=True).start()
                self._threads += 1
            self._jobs.put(host)

    def _keep_threads(self, most: int) -> None:
        while self._threads > most:
            self._threads -= 1
            self._jobs.put(None)

    def _work(self) -> None:
        while (host := self._jobs.get()) is not None:
            result = self._look_up(host)
            # This thread starts the next look-up. The sender's thread is busiest when many names
            # are new, so leaving it to that one would keep them waiting.
            with self._lock:
                kind, _ = self._running.pop(host)
                self._in_use[kind] -= Counter([_domain(host)])
                self._start_waiting(kind)
                self._keep_threads(len(self._running) + SPARE_THREADS)
            self._results.append((host, result))
            self._on_result()


def _domain(host: str) -> str:
    """`shop.co.uk` for `api.shop.co.uk`, and `shop.com` for itself."""
    parent = host.rstrip(".").partition(".")[2]
    return parent if "." in parent else host
